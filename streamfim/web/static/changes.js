// What is rising and falling: the shortest window against the time before it.

import { address } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { count, counted, duration, percent } from "./format.js";
import { live } from "./live.js";
import { Panel, message } from "./panel.js";
import { card, ruleLine } from "./parts.js";
import { NO_FILTERS, linkTo, selecting } from "./state.js";

const MOST = 200;
const DIRECTIONS = { Rising: ["new", "stronger"], Falling: ["gone", "weaker"] };
const panel = new Panel(byId("changes-view"), draw);

export function showChanges() {
  const { id, windows } = live.status.snapshot;
  const advice = "Changes compare a short window with a longer one, as with --window 1d --window 30d.";
  if (windows.length > 1) panel.show(address("changes", { limit: MOST }), id);
  else panel.say(message("This service keeps only one window", advice));
}

export function changesSummary() {
  const { compared, windows } = live.status.snapshot;
  if (!compared) return "Rules that are new, stronger, weaker or gone.";
  const baskets = (period) => el("strong", {}, counted(period.baskets, "basket"));
  return [
    "The ",
    baskets(compared.recent),
    ` of the last ${duration(windows.at(-1))} against the `,
    baskets(compared.before),
    " before, in all segments.",
  ];
}

function draw({ changes, total, notes }) {
  if (!total) return message("Nothing is rising or falling", notes.join(" "));
  const download = el(
    "a",
    { href: address("changes", { output: "csv", bom: true }), download: "", "data-key": "all" },
    "Download them all",
  );
  fill(
    byId("changes"),
    Object.entries(DIRECTIONS).map(([title, kinds]) =>
      column(
        title,
        changes.filter(({ change }) => kinds.includes(change)),
      ),
    ),
    total > changes.length &&
      el("p", { class: "muted wide" }, `These are the surest ${MOST} of ${count(total)} changes. `, download),
  );
}

function column(title, changes) {
  const rows = el(
    "ul",
    { class: `rows ${title.toLowerCase()}` },
    changes.map((change) => row(change, title === "Rising")),
  );
  const none = el("p", { class: "muted padded" }, `None of the rules shown is ${title.toLowerCase()}.`);
  return card(
    title,
    changes.length > 0 && el("span", { class: "muted" }, "Confidence, before and now"),
    changes.length ? rows : none,
  );
}

function row(change, rises) {
  // The rule is looked up in the window where it holds.
  const window = rises ? live.status.snapshot.windows.at(-1) : "";
  const href = linkTo({ ...NO_FILTERS, ...selecting(change), view: "", window, segment: "", page: "" });
  return el(
    "li",
    {},
    el("span", { class: `badge ${rises ? "good" : "bad"}` }, change.change),
    el(
      "a",
      { class: "what", href, "data-key": href },
      ruleLine(change),
      el(
        "small",
        { class: "muted" },
        `In ${percent(change.before_support)} of baskets before, ${percent(change.support)} now`,
      ),
    ),
    shift(change.before_confidence ?? 0, change.confidence ?? 0),
    el(
      "span",
      { class: "figure" },
      el("span", { class: "muted" }, `${percent(change.before_confidence)} → `),
      el("strong", {}, percent(change.confidence)),
    ),
  );
}

function shift(from, to) {
  const at = (share) => `${(100 * share).toFixed(1)}%`;
  return el(
    "span",
    { class: "shift" },
    el("span", { style: { left: at(Math.min(from, to)), width: at(Math.abs(to - from)) } }),
    el("span", { class: "from", style: { left: at(from) } }),
    el("span", { class: "to", style: { left: at(to) } }),
  );
}
