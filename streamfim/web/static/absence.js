// Why there are no rules to show, in the reader's words, and what there is instead.

import { el } from "./dom.js";
import { count, counted, duration, sentence } from "./format.js";
import { isOutage } from "./freshness.js";
import { live } from "./live.js";
import { message } from "./panel.js";
import { change, linkTo, refilter, state } from "./state.js";

const MANY_BASKETS = 2000; // with fewer, only a very strong pattern can be told from chance
const button = (text, onclick) => el("button", { "data-key": text, onclick }, text);
const toHealth = () => el("a", { href: linkTo({ view: "health" }) }, "See what to do, under Health");

/** Nothing at all can be shown. */
export function whyNothing() {
  if (!live.failure) return el("p", {}, "Loading…");
  if (isOutage()) return message("The data cannot be read", `${sentence(live.failure.message)} Trying again.`);
  if (!live.overall) return message("No rules have been published", whatIsRunning(), toHealth());
  const hasWindow = !state.window || live.overall.windows.includes(state.window);
  const reason = hasWindow
    ? `${state.segment} has no baskets in this window, or is one of too many segments to have rules.`
    : "The service does not keep this window.";
  const widen = button("Show all baskets", () => refilter({ window: "", segment: "" }));
  return message("There are no rules for this choice", reason, widen);
}

function whatIsRunning() {
  const workers = live.status?.workers ?? [];
  const sources = [...new Set(workers.flatMap(({ reads }) => reads))];
  const isMining = workers.some(({ roles }) => roles.includes("mine"));
  if (!sources.length && !isMining) return "Nothing is reading orders or mining them. Someone must start the service.";
  const reading = sources.length ? `The service is watching ${sources.join(", ")}` : "Nothing is reading orders";
  if (!isMining) return `${reading}, but nothing is mining them.`;
  return sources.length ? `${reading}. Rules appear here once orders arrive there.` : `A miner is running. ${reading}.`;
}

/** The snapshot has no rules. */
export function whyNoRules() {
  const { meta, overall } = live;
  if (!overall?.baskets) return message("There are no baskets yet", whatIsRunning(), toHealth());
  const offers = [
    meta.window !== overall.window && button(`Show ${duration(overall.window)}`, () => refilter({ window: "" })),
    meta.segment && button("Show the whole shop", () => refilter({ segment: "" })),
    button("Try the cart", () => change({ view: "cart" })),
  ];
  return message("This window has no rules", causeOf(meta), el("div", { class: "offers" }, offers));
}

function causeOf({ baskets, min_count: minCount, unpruned_rules: found, pruned }) {
  if (!baskets) return "It has no baskets.";
  const habits = (pruned["of too few customers"] ?? 0) + (pruned["owed to repeat purchases"] ?? 0);
  if (habits) return `What goes together in these ${counted(baskets, "basket")} is the habit of too few customers.`;
  if (found > Object.values(pruned).reduce((sum, one) => sum + one, 0))
    return "The service’s own filters leave out every rule that it has found.";
  if (baskets < MANY_BASKETS && (found || minCount <= 2))
    return `${counted(baskets, "basket")} ${baskets === 1 ? "is" : "are"} too few to tell a pattern from chance.`;
  if (found) return `No pattern in these ${count(baskets)} baskets is stronger than chance explains.`;
  return `No items go together strongly enough in ${count(minCount)} or more of its ${counted(baskets, "basket")}.`;
}
