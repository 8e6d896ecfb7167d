// The toolbar over the rules: search, filters, order and download.

import { address } from "./api.js";
import { completeItems } from "./completion.js";
import { byId, el, fill, offer } from "./dom.js";
import { download } from "./download.js";
import { isShare, titleOf } from "./format.js";
import { live } from "./live.js";
import { nameOf } from "./names.js";
import { chip } from "./parts.js";
import { ITEM_FILTERS, choice, refilter, sortedBy, state } from "./state.js";

const TYPING_MS = 180;
const [search, side, minimum] = ["search", "side", "minimum"].map(byId);
let typing = null;

const sideTitle = (name) => [...side.options].find((option) => option.value === name).text;
const remover = (name, value) => () => refilter({ [name]: state[name].filter((other) => other !== value) });

function minimumTitle(filter) {
  const [name, least] = filter.split("=");
  return `${titleOf(name || "?")} at least ${isShare(name) ? `${Number((100 * least).toPrecision(12))}%` : least}`;
}

function showUnit() {
  byId("unit").textContent = isShare(minimum.elements.measure.value) ? "%" : "";
}

export function showFilters() {
  if (typing === null && search.value !== state.search) search.value = state.search;
  const counts = ["count", "customers"].filter((name) => live.meta.fields.rules.includes(name));
  const measures = [...live.meta.measures.map(({ name }) => name), ...counts].map((name) => [name, titleOf(name)]);
  offer(byId("sort"), measures, sortedBy());
  offer(minimum.elements.measure, measures, minimum.elements.measure.value || "confidence");
  showUnit();
  byId("download").href = address("rules", { ...choice(), output: "csv", bom: true });
  const itemChip = (name, item) => chip(`${name}:${item}`, `${sideTitle(name)} ${nameOf(item)}`, remover(name, item));
  const joined = (chips, word) => chips.map((one, at) => [at > 0 && el("span", { class: "joint" }, word), one]);
  const groups = [
    ...ITEM_FILTERS.filter((name) => state[name].length).map((name) => {
      const chips = state[name].map((item) => itemChip(name, item));
      return name.startsWith("not_") ? joined(chips, "and") : el("span", { class: "choice" }, joined(chips, "or"));
    }),
    ...state.min_measure.map((filter) => chip(filter, minimumTitle(filter), remover("min_measure", filter))),
  ];
  fill(byId("chips"), joined(groups, "and"));
}

function applySearch() {
  clearTimeout(typing);
  typing = null;
  if (search.value !== state.search) refilter({ search: search.value });
}

search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(applySearch, TYPING_MS);
});

byId("download").addEventListener("click", (event) => {
  event.preventDefault();
  applySearch();
  download("rules", choice(), () => live.meta);
});

addEventListener("keydown", (event) => {
  if (event.key === "/" && search.checkVisibility() && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

byId("sort").addEventListener("change", ({ target }) => refilter({ sort: target.value, reverse: "" }));

byId("show-filters").addEventListener("click", ({ target }) => {
  target.ariaExpanded = byId("filters").hidden;
  byId("filters").hidden = !byId("filters").hidden;
});

completeItems(byId("filter-item"), (item) => refilter({ [side.value]: [...new Set([...state[side.value], item])] }));

minimum.elements.measure.addEventListener("change", showUnit);
minimum.addEventListener("submit", (event) => {
  event.preventDefault();
  const [name, typed] = [minimum.elements.measure.value, minimum.elements.least.valueAsNumber];
  // 7 / 100 is not the float that 0.07 is, and a rule at exactly 7% must pass.
  const least = isShare(name) ? Number((typed / 100).toPrecision(12)) : typed;
  refilter({
    min_measure: [...state.min_measure.filter((filter) => !filter.startsWith(`${name}=`)), `${name}=${least}`],
  });
  minimum.elements.least.value = "";
});
