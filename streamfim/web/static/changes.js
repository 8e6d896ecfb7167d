// What is rising and falling: the shortest window against the time before it, or one segment against another.

import { address } from "./api.js";
import { changeRow, rises } from "./change_rows.js";
import { byId, el, fill, offer } from "./dom.js";
import { download } from "./download.js";
import { count, counted, period } from "./format.js";
import { segmentOptions } from "./heading.js";
import { live } from "./live.js";
import { Panel, message } from "./panel.js";
import { card } from "./parts.js";
import { change, state } from "./state.js";

const MOST = 200;
const [first, second] = ["compared", "against"].map(byId);
const panel = new Panel(byId("changes-panel"), draw, ({ code }) =>
  code === "not_published" ? message("One of these segments has no baskets in the window") : null,
);

const comparesSegments = () => Boolean(state.segment && state.against && state.segment !== state.against);
const choice = () => (comparesSegments() ? { segment: state.segment, against: state.against } : {});

/** The two periods, as `changeRow` takes them. */
export const periodsOf = ({ recent, before }) => ({
  recent: { ...recent, title: period(recent), when: "now" },
  before: { ...before, title: period(before), when: "before" },
});

const segmentsOf = ({ recent, before }) => ({
  recent: { ...recent, title: state.segment, when: `in ${state.segment}` },
  before: { ...before, title: state.against, when: `in ${state.against}` },
});

export function showChanges() {
  const options = segmentOptions("", state.segment, state.against);
  byId("comparing").hidden = options.length < 2;
  offer(first, [["", "Choose a segment"], ...options], state.segment);
  offer(second, [["", "Nothing: compare periods"], ...options], state.against);
  const advice = "To compare periods it must also keep a shorter one, which whoever runs it can set.";
  if (comparesSegments()) panel.show(address("changes", { ...choice(), limit: MOST }), live.overall.id);
  else if (live.overall.compared) panel.showOf(live.overall, "changes", { limit: MOST });
  else panel.say(message("This service keeps only one window", advice));
}

export function changesSummary() {
  const { compared } = live.overall;
  if (comparesSegments()) return `${state.segment} against ${state.against} · ${period(live.overall)}`;
  if (!compared) return "Rules that are new, stronger, weaker or gone.";
  const baskets = (one) => [el("strong", {}, counted(one.baskets, "basket")), ` of ${period(one)}`];
  return ["In all segments, the ", baskets(compared.recent), " against the ", baskets(compared.before), "."];
}

function draw({ changes, total, compared, snapshot }) {
  const sides = (comparesSegments() ? segmentsOf : periodsOf)(compared);
  const sizes = Object.values(sides).map(({ baskets, when }) => `${counted(baskets, "basket")} ${when}`);
  if (!total) return message("Nothing differs by more than chance explains", `There are ${sizes.join(" and ")}.`);
  const titles = comparesSegments()
    ? [`Stronger in ${state.segment}`, `Stronger in ${state.against}`]
    : ["Rising", "Falling"];
  const save = () => download("changes", choice(), () => (comparesSegments() ? snapshot : live.overall));
  const column = (title, at) => {
    const rows = changes.filter((one) => rises(one) === !at).map((one) => changeRow(one, sides));
    const list = el("ul", { class: `changes ${at ? "falling" : "rising"}` }, rows);
    const order = el("span", { class: "muted" }, `${sides.before.when} → ${sides.recent.when}`);
    return card(title, rows.length > 0 && order, rows.length ? list : el("p", { class: "muted padded" }, "None."));
  };
  fill(
    byId("changes"),
    titles.map(column),
    el(
      "p",
      { class: "muted wide" },
      total > changes.length && `These are the surest ${MOST} of ${count(total)}. `,
      el("button", { "data-key": "all", onclick: save }, "Download them all"),
    ),
  );
}

first.addEventListener("change", () => change({ segment: first.value, page: "" }));
second.addEventListener("change", () => change({ against: second.value }));
