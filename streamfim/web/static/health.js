// How the stream is doing.

import { address } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { age, count, counted, duration, instant, percent, period, titleOf } from "./format.js";
import { reasonNotice } from "./freshness.js";
import { live } from "./live.js";
import { Panel, message } from "./panel.js";
import { card, plainTable } from "./parts.js";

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
  const partitions = status.partitions.map((one) => [
    one.partition,
    count(one.position),
    count(one.lag) + (one.lag_is_current ? "" : "?"),
    count(one.accepted),
    count(one.rejected),
  ]);
  const workers = status.workers.map(({ worker, roles, started }) => [
    worker,
    roles.join(", "),
    age(started, status.time),
  ]);
  const listed = (titles, rows, numbers, none) =>
    rows.length ? plainTable(titles, rows, numbers) : el("p", { class: "muted padded" }, none);
  const spelt = (value) => (Number.isInteger(value) ? count(value) : [value].flat().join(", "));
  const settings = Object.entries(meta?.settings ?? {}).map(([name, value]) => [titleOf(name), spelt(value)]);
  fill(
    byId("health"),
    status.reasons.map((reason) => reasonNotice(reason, status.state, el("span", { class: "advice" }, reason.advice))),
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
        card(
          "Workers",
          null,
          listed(["Worker", "Roles", "Running for"], workers, 1, "No worker is reading or mining."),
        ),
      ),
      card("Settings in force", null, listed(["Setting", "Value"], settings, 0, "They come with the first snapshot.")),
    ),
  );
  rejectedPanel.show(address("rejected"), status.events.rejected);
}

const tile = (title, value, note, needsAttention) =>
  el(
    "div",
    { class: needsAttention ? "card attention" : "card" },
    el("dt", {}, title),
    el("dd", {}, value),
    el("dd", {}, note),
  );

function snapshotTiles(meta, { time, checked }) {
  const support = meta.baskets ? `A support of ${percent(meta.min_count / meta.baskets)}` : "No baskets";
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
