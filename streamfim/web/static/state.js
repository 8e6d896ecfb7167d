// The reader's place. It lives in the address, so that it survives a reload and can be sent to a colleague.

import { queryOf } from "./api.js";
import { lowestShownAs } from "./format.js";

export const ITEM_FILTERS = ["item", "antecedent", "consequent", "not_antecedent", "not_consequent"];
const LISTS = [...ITEM_FILTERS, "min_measure", "if", "then", "cart"];
const TEXTS = ["view", "window", "segment", "against", "product", "search", "sort", "reverse", "page"];
const listeners = [];

export const state = {};

function read() {
  const stored = new URLSearchParams(location.hash.slice(1));
  for (const name of TEXTS) state[name] = stored.get(name) ?? "";
  for (const name of LISTS) state[name] = stored.getAll(name);
}

const announce = () => listeners.forEach((listener) => listener());
export const onChange = (listener) => listeners.push(listener);
export const linkTo = (changes) => `#${queryOf({ ...state, ...changes })}`;

/** Each change is a step that Back undoes, except a choice of a rule, and a letter more of the same search. */
export function change(changes, isCorrection = false) {
  const target = linkTo(changes);
  const changed = Object.keys(changes).filter((name) => `${changes[name] || ""}` !== `${state[name]}`);
  const isTyping = changed.includes("search") && Boolean(changes.search);
  const isStep = changed.some((name) => name !== "if" && name !== "then") && !(isTyping && history.state?.isTyping);
  history[isStep && !isCorrection ? "pushState" : "replaceState"]({ isTyping }, "", target);
  read();
  announce();
}

/** For what changes the set or the order of the rules. */
export const refilter = (changes) => change({ ...changes, page: "" });
export const NO_FILTERS = Object.fromEntries(["search", "min_measure", ...ITEM_FILTERS].map((name) => [name, ""]));
export const isFiltered = () => Object.keys(NO_FILTERS).some((name) => state[name].length);

export const scope = () => ({ window: state.window, segment: state.segment });
export const sortedBy = () => state.sort || "lift";

/** The parameters that the table, its download and both charts share. */
export function choice() {
  const filters = Object.fromEntries(Object.keys(NO_FILTERS).map((name) => [name, state[name]]));
  filters.min_measure = state.min_measure.map(asShown);
  return { ...scope(), ...filters, sort: sortedBy(), reverse: Boolean(state.reverse) };
}

/** A row that shows the minimum passes it, although its figure may have been rounded up. */
function asShown(filter) {
  const [name, least] = filter.split("=");
  return Number.isFinite(Number(least)) && least ? `${name}=${lowestShownAs(name, Number(least))}` : filter;
}

export const keyOf = (rule) => JSON.stringify([[...rule.antecedent].sort(), [...rule.consequent].sort()]);
export const selectedKey = () => keyOf({ antecedent: state.if, consequent: state.then });
export const selecting = (rule) => ({ if: rule?.antecedent ?? [], then: rule?.consequent ?? [] });

read();
addEventListener("hashchange", () => (read(), announce()));
