// The rules as a table. The server filters, sorts and pages, so its cost here does not grow with their number.

import { whyNoRules } from "./absence.js";
import { byId, el, fill } from "./dom.js";
import { count, counted, measure, sentence, titleOf } from "./format.js";
import { liftColour } from "./lift.js";
import { live } from "./live.js";
import { Panel, message } from "./panel.js";
import { bar, sideOf } from "./parts.js";
import {
  NO_FILTERS,
  change,
  choice,
  isFiltered,
  keyOf,
  refilter,
  selectedKey,
  selecting,
  sortedBy,
  state,
} from "./state.js";

const PAGE_SIZE = 25;
const STEPS = { ArrowDown: 1, ArrowUp: -1, Home: -PAGE_SIZE, End: PAGE_SIZE };
const panel = new Panel(byId("table-panel"), draw, explain);
let [isRevealing, isTurning] = [false, false];

const pageNumber = () => Math.max(1, Number.parseInt(state.page) || 1);
const turnTo = (page, isCorrection) => change({ page: page > 1 ? page : "" }, isCorrection);
const clearButton = () =>
  el("button", { "data-key": "clear", onclick: () => refilter(NO_FILTERS) }, "Clear the filters");

export function showTable() {
  panel.showOf(live.meta, "rules", { ...choice(), offset: (pageNumber() - 1) * PAGE_SIZE, limit: PAGE_SIZE });
}

/** Select a rule, and turn to the page that holds its position. */
export function reveal(rule, position, changes = {}) {
  isRevealing = true;
  change({ ...changes, ...selecting(rule), page: position >= PAGE_SIZE && Math.floor(position / PAGE_SIZE) + 1 });
}

function explain(failure) {
  fill(byId("pager"));
  if (failure.code !== "bad_request") return null;
  const reset = el(
    "button",
    { onclick: () => refilter({ ...NO_FILTERS, sort: "" }) },
    "Reset the filters and the order",
  );
  return message("This link does not fit these rules", sentence(failure.message), reset);
}

function draw({ rules, total, offset }) {
  const lastPage = Math.max(1, Math.ceil(total / PAGE_SIZE));
  fill(byId("pager"), rules.length > 0 && pager(offset, rules.length, total, lastPage));
  if (total && !rules.length) {
    queueMicrotask(() => turnTo(lastPage, true)); // the rules have become fewer
    return el("p", {}, "Loading…");
  }
  if (!total) {
    return isFiltered() && live.meta?.rules
      ? message(
          "No rule matches",
          `None of the ${counted(live.meta.rules, "rule")} passes these filters.`,
          clearButton(),
        )
      : whyNoRules();
  }
  // A measure that orders or filters the rules gets a column.
  const inUse = [sortedBy(), ...state.min_measure.map((filter) => filter.split("=")[0])];
  const known = ["customers", "value"].filter((name) => name in rules[0]);
  const columns = [...new Set(["count", "support", "confidence", "lift", ...known, ...inUse])];
  const sides = ["If a basket has", "Then also"].map((title) => el("th", { class: "side" }, title));
  const head = el("tr", {}, sides, columns.map(heading));
  const entry = Math.max(0, rules.map(keyOf).indexOf(selectedKey()));
  const body = el(
    "tbody",
    { onkeydown: onKey },
    rules.map((rule, at) => row(rule, columns, at === entry)),
  );
  fill(byId("table"), el("table", { role: "grid", "aria-label": "Rules" }, el("thead", {}, head), body));
  if (isRevealing) byId("table").querySelector('[aria-selected="true"]')?.scrollIntoView({ block: "nearest" });
  if (isTurning) byId("table-card").scrollIntoView();
  isRevealing = isTurning = false;
}

/** The row that Tab stops at. */
export const focusTable = () => byId("table").querySelector('tr[tabindex="0"]')?.focus({ preventScroll: true });

function heading(name) {
  const facts = live.meta?.measures.find((one) => one.name === name);
  const rises = Boolean(facts?.lower_is_better) !== Boolean(state.reverse);
  const order = name === sortedBy() ? (rises ? "ascending" : "descending") : null;
  const onclick = () => refilter({ sort: name, reverse: name === sortedBy() && !state.reverse });
  const button = el("button", { "data-key": name, title: facts?.summary, onclick }, titleOf(name));
  return el("th", { class: "number", "aria-sort": order }, button);
}

/** Tab stops at one row only, and the arrow keys go on from there. */
function row(rule, columns, isEntry) {
  const marks = {
    confidence: bar(rule.confidence),
    lift: el("span", { class: "swatch", style: { background: liftColour(rule.lift) } }),
  };
  const key = keyOf(rule);
  return el(
    "tr",
    {
      "data-key": key,
      "aria-selected": key === selectedKey(),
      tabindex: isEntry ? 0 : -1,
      onclick: () => change(selecting(rule)),
    },
    el("td", { class: "side" }, sideOf(rule, "antecedent", -1)),
    el("td", { class: "side" }, sideOf(rule, "consequent", -1)),
    columns.map((name) => el("td", { class: "number" }, measure(name, rule[name]), marks[name])),
  );
}

function onKey(event) {
  const rows = [...event.currentTarget.rows];
  const step = event.key === "Enter" || event.key === " " ? 0 : STEPS[event.key];
  if (step === undefined) return;
  event.preventDefault();
  const next = rows[Math.min(rows.length - 1, Math.max(0, rows.indexOf(event.target) + step))];
  next.focus();
  next.click();
}

function pager(offset, shown, total, lastPage) {
  const page = offset / PAGE_SIZE + 1;
  const button = (text, target) => {
    const to = Math.min(lastPage, Math.max(1, target));
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    return el(
      "button",
      { "data-key": text, "aria-disabled": to === page, onclick: () => ((isTurning = to !== page), turnTo(to)) },
      text,
    );
  };
  return [
    el("p", {}, `${count(offset + 1)}–${count(offset + shown)} of ${counted(total, "rule")}`),
    lastPage > 1 && [
      button("First", 1),
      button("Previous", page - 1),
      button("Next", page + 1),
      button("Last", lastPage),
    ],
  ];
}
