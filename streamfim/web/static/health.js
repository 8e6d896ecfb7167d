// How the stream is doing.

import { address } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { age, count, counted, duration, instant, percent, period, titleOf } from "./format.js";
import { reasonNotice, verdict } from "./freshness.js";
import { live } from "./live.js";
import { Panel, message } from "./panel.js";
import { card, plainTable, tile } from "./parts.js";

const SKIP_REASONS = {
  where: "It does not match the service’s filter",
  no_items: "It names no item",
  quantity: "It is a return, or has a quantity of zero",
  tombstone: "It is a tombstone of Kafka",
  heading: "It repeats the header, or is a row of totals",
  id: "Its id stands for no one order",
  forgotten: "Its customer or order has been forgotten",
  gone: "Kafka had dropped it when it was to be read again",
  other: "Its decoder gave another reason",
};
const rejectedPanel = new Panel(byId("rejected-panel"), drawRejected);

/** What deserves a look besides the reasons, for this view and for the count on its tab. */
export function warningsOf({ warnings, reasons, snapshot }) {
  const unsaid = warnings.filter((warning) => !reasons.some(({ why }) => why.includes(warning)));
  return [...(snapshot?.raised_from ? [raised(snapshot)] : []), ...unsaid];
}

export const raised = (meta) =>
  `The threshold was raised from ${count(meta.raised_from)} to ${counted(meta.min_count, "basket")} ` +
  "to stay within the budget, so rarer rules are missing.";

export function showHealth() {
  const { status, meta } = live;
  const { state, reasons } = status ?? verdict() ?? { reasons: [] };
  const notices = reasons.map((reason) => reasonNotice(reason, state, el("span", { class: "advice" }, reason.advice)));
  byId("rejected-card").hidden = !status;
  if (!status) return fill(byId("health"), notices);
  const skipped = Object.entries(status.skipped_by)
    .filter(([, rows]) => rows)
    .map(([why, rows]) => [SKIP_REASONS[why] ?? why, count(rows)]);
  if (status.too_old) skipped.push(["Accepted, but too late for every window", count(status.too_old)]);
  const partitions = status.partitions.map((one) => [
    one.partition,
    count(one.position),
    count(one.lag) + (one.lag_is_current ? "" : "?"),
    count(one.accepted),
    count(one.rejected),
  ]);
  const workers = status.workers.map(({ worker, roles, reads, started }) => [
    worker,
    roles.join(", "),
    reads.join(", "),
    age(started, status.time),
  ]);
  const listed = (titles, rows, numbers, none) =>
    rows.length ? plainTable(titles, rows, numbers) : el("p", { class: "muted padded" }, none);
  const spelt = (value) => (Number.isInteger(value) ? count(value) : [value].flat().join(", "));
  const settings = Object.entries(meta?.settings ?? {}).map(([name, value]) => [titleOf(name), spelt(value)]);
  fill(
    byId("health"),
    notices,
    warningsOf(status).map((text) => el("p", { class: "notice warn" }, text)),
    el("dl", { class: "tiles" }, meta && snapshotTiles(meta, status), streamTiles(status)),
    el(
      "div",
      { class: "columns" },
      el(
        "div",
        { class: "stack" },
        card(
          "Partitions",
          null,
          listed(["Partition", "Position", "Lag", "Accepted", "Rejected"], partitions, 4, "Nothing has been read."),
        ),
        card("Skipped events", null, listed(["Reason", "Events"], skipped, 1, "None has been skipped.")),
        card(
          "Workers",
          null,
          listed(["Worker", "Roles", "Reads", "Running for"], workers, 1, "No worker is reading or mining."),
        ),
      ),
      card("Settings in force", null, listed(["Setting", "Value"], settings, 0, "They come with the first snapshot.")),
    ),
  );
  rejectedPanel.show(address("rejected"), status.events.rejected);
}

function snapshotTiles(meta, { time, checked }) {
  const isInReach = meta.min_count <= meta.baskets;
  const support = isInReach ? `A support of ${percent(meta.min_count / meta.baskets)}` : "More than the window has";
  return [
    tile("Window", duration(meta.window), period(meta)),
    tile("Baskets", count(meta.baskets), `${counted(meta.items, "item")}, ${counted(meta.rules, "rule")}`),
    tile(
      "Threshold",
      counted(meta.min_count, "basket"),
      support + (meta.raised_from ? `, raised from ${count(meta.raised_from)}` : ""),
      meta.raised_from,
    ),
    tile("Snapshot age", age(meta.published, time), checked && `Checked for new events ${age(checked, time)} ago`),
  ];
}

function streamTiles({ lag, lag_is_current: isCurrent, events }) {
  return [
    isCurrent
      ? tile("Lag", count(lag), lag ? "Events waiting to be read" : "No events are waiting")
      : tile("Lag", "Unknown", `It was ${count(lag)} when last measured`),
    tile(
      "Rejected",
      count(events.rejected),
      `${count(events.accepted)} accepted, ${count(events.skipped)} skipped`,
      events.rejected,
    ),
  ];
}

function drawRejected({ rejected, notes }) {
  if (!rejected.length) return message("None", "Every event could be read.");
  const rows = rejected.map(({ time, reason, partition, offset }) => [instant(time), reason, partition, count(offset)]);
  fill(
    byId("rejected"),
    plainTable(["When (UTC)", "Reason", "Partition", "Offset"], rows, 1),
    notes.map((text) => el("p", { class: "note" }, text)),
  );
}
