// One change: a line that says what has moved, and opens to the figures of both sides.

import { el } from "./dom.js";
import { count, measure, percent } from "./format.js";
import { plainTable, ruleLine, together } from "./parts.js";
import { keyOf } from "./state.js";

export const rises = ({ change }) => change === "new" || change === "stronger";

/**
 * `sides` describes the two sets of baskets, `recent` and `before`. Each has its `baskets`, a `title`, and a phrase
 * `when` such as "now" or "in France".
 */
export function changeRow(change, sides) {
  const tested = change.tested ?? "confidence";
  const [before, now] = [change[`before_${tested}`], change[tested]];
  const summary = el(
    "summary",
    {},
    el("span", { class: `badge ${rises(change) ? "good" : "bad"}` }, change.change),
    el("div", { class: "what" }, ruleLine(change), el("small", { class: "muted" }, whatMoved(change, sides))),
    el(
      "span",
      { class: "figure" },
      el("span", { class: "muted" }, `${percent(before)} → `),
      el("strong", {}, percent(now)),
      el("small", { class: "muted" }, tested === "support" ? "of all baskets" : "confidence"),
    ),
  );
  const key = keyOf(change);
  return el("li", { "data-key": `row:${key}` }, el("details", { "data-key": key }, summary, comparison(change, sides)));
}

function whatMoved(change, { recent, before }) {
  const side = { "antecedent sales": "antecedent", "consequent sales": "consequent" }[change.moved];
  const [risen, items] = [rises(change), together(change[side ?? "antecedent"])];
  if (!side) {
    const how = risen ? "more" : "less";
    return [
      items,
      ` is bought with `,
      together(change.consequent),
      ` ${how} often ${recent.when} than ${before.when}.`,
    ];
  }
  const [now, then] = [change[`${side}_count`], change[`before_${side}_count`]];
  if (!now) return [items, ` does not sell ${recent.when}.`];
  if (!then) return [items, ` sells ${recent.when}, and not ${before.when}.`];
  const shares = `${percent(now / recent.baskets)} of baskets ${recent.when}, ${percent(then / before.baskets)} ${before.when}`;
  return [items, ` itself sells ${risen ? "more" : "less"}: in ${shares}.`];
}

function comparison(change, { recent, before }) {
  const limit = (prefix) => (change.precision === "at most" && rises(change) === Boolean(prefix) ? "at most " : "");
  const both = (show) => ["before_", ""].map(show);
  const counts = (name) => both((prefix) => (name in change ? count(change[prefix + name]) : "–"));
  const rows = [
    ["All baskets", count(before.baskets), count(recent.baskets)],
    [["With ", together(change.antecedent)], ...counts("antecedent_count")],
    [["With ", together(change.consequent)], ...counts("consequent_count")],
    ["With both", ...both((prefix) => limit(prefix) + count(change[`${prefix}count`]))],
    ...["Support", "Confidence", "Lift"].map((title) => [
      title,
      ...both((prefix) => limit(prefix) + measure(title.toLowerCase(), change[prefix + title.toLowerCase()])),
    ]),
  ];
  return el(
    "div",
    { class: "comparison" },
    plainTable(["", before.title, recent.title], rows, 2),
    el("p", { class: "note" }, `Chance alone gives such a difference ${odds(change.p_value)}.`),
  );
}

const roughly = new Intl.NumberFormat("en", { notation: "compact", compactDisplay: "long" });
const odds = (chance) => (chance < 1e-12 ? "less than once in a trillion" : `once in ${roughly.format(1 / chance)}`);
