// Small pieces that several views show: items, rules, bars, chips and plain tables.

import { el } from "./dom.js";

const names = new Map(); // the catalogue's, as answers have brought them

export const nameOf = (item) => names.get(item) ?? item;

export function learnName({ item, name }) {
  if (name) names.set(item, name);
}

export function learnNames(rule) {
  for (const side of ["antecedent", "consequent"]) {
    rule[side].forEach((item, at) => learnName({ item, name: rule[`${side}_names`]?.[at] }));
  }
}

/** `bdi` keeps a right-to-left name from reordering its neighbours. */
const itemTag = (item) => el("bdi", { class: "item", title: nameOf(item) === item ? null : item }, nameOf(item));

export function sideOf(rule, side) {
  learnNames(rule);
  return el(
    "span",
    { class: "items" },
    rule[side].map((item) => [itemTag(item), " "]),
  );
}

export function ruleLine(rule) {
  const arrow = el("span", { class: "muted", role: "img", "aria-label": "leads to" }, "→");
  return el(
    "div",
    { class: "rule" },
    sideOf(rule, "antecedent"),
    el("span", { class: "then" }, arrow, sideOf(rule, "consequent")),
  );
}

export const bar = (share) =>
  el("span", { class: "bar" }, el("span", { style: { width: `${(100 * share).toFixed(1)}%` } }));

export const chip = (key, text, onclick) =>
  el("button", { class: "chip", "data-key": key, "aria-label": `Remove ${text}`, onclick }, el("bdi", {}, text));

export const card = (title, aside, ...content) =>
  el("section", { class: "card" }, el("header", {}, el("h2", {}, title), aside), content);

/** `numbers` is how many of the last columns hold numbers. */
export function plainTable(titles, rows, numbers = 0) {
  const cells = (tag, values) =>
    el(
      "tr",
      {},
      values.map((value, at) => el(tag, { class: at >= titles.length - numbers ? "number" : null }, value)),
    );
  const table = el(
    "table",
    {},
    el("thead", {}, cells("th", titles)),
    el(
      "tbody",
      {},
      rows.map((row) => cells("td", row)),
    ),
  );
  return el("div", { class: "scrolling" }, table);
}
