// The selected rule: what it means, its 2×2 table, and its measures.

import { byId, el, fill } from "./dom.js";
import { count, measure, sentence, titleOf } from "./format.js";
import { live } from "./live.js";
import { Panel, message } from "./panel.js";
import { nameOf } from "./names.js";
import { ruleLine } from "./parts.js";
import { change, scope, selecting, state } from "./state.js";
import { focusTable } from "./table.js";

const HEADLINE = ["confidence", "lift", "support"];
const UNPUBLISHED =
  "This rule is not in the table: here it is too weak, too few customers share it, or it adds nothing to a simpler rule.";
const frame = byId("detail-panel");
const panel = new Panel(frame, draw, explain);

function deselect() {
  focusTable();
  change(selecting(null));
}

const closeButton = (kind) => el("button", { class: kind, "data-key": "close", onclick: deselect }, "Close");

export function showDetail() {
  const isOpen = frame.classList.toggle("open", state.if.length > 0);
  if (isOpen) panel.showOf(live.meta, "rule", { ...scope(), antecedent: state.if, consequent: state.then });
  else panel.say(message("Select a rule", "Click a row, a point or an arrow to see what it means."));
}

function explain({ code, message: reason }) {
  return message(
    code === "not_published" ? "This rule is too rare here" : "This rule could not be loaded",
    code === "not_published" ? "Too few of this window’s baskets hold its items together." : sentence(reason),
    closeButton(),
  );
}

function draw({ rule, published, table, in_words: words }) {
  const figure = (name) => el("div", {}, el("dt", {}, titleOf(name)), el("dd", {}, measure(name, rule[name])));
  const tryIt = () => change({ view: "cart", cart: state.if });
  fill(
    byId("detail"),
    el("header", {}, el("h2", {}, "Selected rule"), closeButton("quiet")),
    ruleLine(rule),
    !published && el("p", { class: "notice warn" }, UNPUBLISHED),
    el("dl", { class: "headline" }, [...HEADLINE, "customers", "value"].filter((name) => name in rule).map(figure)),
    words.map((text, at) => el("p", { class: at ? "muted" : null }, text)),
    contingency(rule, table),
    el("button", { "data-key": "try", onclick: tryIt }, "Try it in the cart"),
    el(
      "div",
      { class: "measures" },
      live.meta?.measures.filter(({ name }) => name in rule).map((facts) => measureLine(facts, rule)),
    ),
  );
}

function contingency(rule, [withIt, without]) {
  const titles = (side) => [rule[side].map(nameOf).join(" + "), "without", "all"];
  const title = (text, scope) => el("th", { scope, class: scope === "col" ? "number" : null }, el("bdi", {}, text));
  const rows = [withIt, without, withIt.map((cell, at) => cell + without[at])].map(([yes, no]) => [yes, no, yes + no]);
  const cell = (value, row, column) =>
    el(
      "td",
      { class: `number ${row + column === 0 ? "both" : row === 2 || column === 2 ? "total" : ""}` },
      count(value),
    );
  const line = (cells, row) =>
    el(
      "tr",
      {},
      title(titles("antecedent")[row], "row"),
      cells.map((value, at) => cell(value, row, at)),
    );
  return el(
    "table",
    { class: "contingency", "aria-label": "Baskets with and without each side" },
    el(
      "thead",
      {},
      el(
        "tr",
        {},
        el("td", {}, el("strong", {}, "Baskets")),
        titles("consequent").map((text) => title(text, "col")),
      ),
    ),
    el("tbody", {}, rows.map(line)),
  );
}

function measureLine({ name, summary, formula, neutral, lower_is_better: lowerIsBetter }, rule) {
  const reading = [
    summary,
    neutral !== null && ` Unrelated items give ${neutral}.`,
    lowerIsBetter && " Lower is better.",
  ];
  return el(
    "details",
    { "data-key": `measure:${name}` },
    el("summary", {}, el("span", {}, titleOf(name)), el("span", {}, measure(name, rule[name]))),
    el("p", {}, reading, el("code", {}, formula)),
  );
}

addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && state.if.length && frame.checkVisibility() && !target.matches("input")) deselect();
});
