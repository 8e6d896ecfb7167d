// Small pieces that several views show: items, rules, bars, chips and plain tables.

import { el, once } from "./dom.js";
import { learnNames, nameOf } from "./names.js";
import { linkTo } from "./state.js";

/** A name that leads to its product's page. `bdi` keeps a right-to-left one from reordering its neighbours. */
export function productLink(item, attributes = {}) {
  const href = linkTo({ view: "product", product: item });
  const title = nameOf(item) === item ? null : item;
  const onclick = (event) => event.stopPropagation(); // its row has a click of its own
  return el("a", { class: "product", href, title, onclick, ...attributes }, el("bdi", {}, nameOf(item)));
}

/** Several names as a phrase. */
export const together = (items) =>
  items.map((item, at) => [at > 0 && (at === items.length - 1 ? " and " : ", "), productLink(item)]);

export function sideOf(rule, side, tabindex = null) {
  learnNames(rule);
  return el(
    "span",
    { class: "items" },
    rule[side].map((item) => [productLink(item, { class: "item product", tabindex }), " "]),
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
  el(
    "button",
    { class: "chip", "data-key": key, "aria-label": `Remove ${text}`, onclick: once(onclick) },
    el("bdi", {}, text),
  );

export const card = (title, aside, ...content) =>
  el("section", { class: "card" }, el("header", {}, el("h2", {}, title), aside), content);

export const tile = (title, value, note, needsAttention) =>
  el(
    "div",
    { class: needsAttention ? "card attention" : "card" },
    el("dt", {}, title),
    el("dd", {}, value),
    el("dd", {}, note),
  );

/** `numbers` is how many of the last columns hold numbers. */
export function plainTable(titles, rows, numbers = 0) {
  const cells = (tag, values) =>
    el(
      "tr",
      {},
      values.map((value, at) =>
        el(tag, { class: at >= titles.length - numbers ? "number" : null, "data-title": titles[at] }, value),
      ),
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
  return el("div", { class: "scrolling plain" }, table);
}
