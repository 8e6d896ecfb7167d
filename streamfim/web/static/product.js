// One product: its baskets, its partners, its rules and its changes.

import { address } from "./api.js";
import { changeRow } from "./change_rows.js";
import { periodsOf } from "./changes.js";
import { byId, el, fill } from "./dom.js";
import { count, counted, measure, percent, period, rulesFigures, titleOf } from "./format.js";
import { live } from "./live.js";
import { learnName, nameOf } from "./names.js";
import { Panel, message } from "./panel.js";
import { productLink, ruleLine, tile } from "./parts.js";
import { NO_FILTERS, keyOf, linkTo, scope, selecting, state } from "./state.js";

const MOST = 10;
const price = new Intl.NumberFormat("en", { minimumFractionDigits: 2 });
const factsPanel = new Panel(byId("product-panel"), drawFacts, ({ code }) =>
  code === "not_published" ? message("Its partners follow the first rules") : null,
);
const rulesPanel = new Panel(byId("product-rules-panel"), drawRules);
const changesPanel = new Panel(byId("product-changes-panel"), drawChanges);

export function productSummary() {
  const code = nameOf(state.product) !== state.product && [el("bdi", {}, state.product), " · "];
  return [code, live.meta.segment && `${live.meta.segment} · `, period(live.meta)];
}

export function showProduct() {
  const item = state.product;
  factsPanel.show(address("product", { ...scope(), item }), live.shownRound);
  rulesPanel.showOf(live.meta, "rules", { ...scope(), item, sort: "count", limit: MOST });
  if (live.overall?.compared) changesPanel.showOf(live.overall, "changes", { item, limit: MOST });
  else changesPanel.say(message("", "This service keeps only one window, so it finds no changes."));
}

function drawFacts(product) {
  const { baskets, banned, unavailable, partners } = product;
  [product, ...partners].forEach(learnName);
  const offered = banned ? ["Banned", "The service never recommends it"] : ["Allowed", "It may be recommended"];
  const stock = unavailable
    ? ["Unavailable", "It is left out of every answer"]
    : ["Available", "The shop has not withdrawn it"];
  fill(
    byId("product-facts"),
    tile("Baskets", count(product.count), baskets ? `${percent(product.count / baskets)} of ${count(baskets)}` : ""),
    tile("In lists", ...offered, banned),
    tile("Stock", ...stock, unavailable),
    product.price !== null && tile("Price", price.format(product.price), "In the catalogue"),
  );
  const categories = Object.entries(product.catalogue).map(([column, value]) => `${titleOf(column)}: ${value}`);
  fill(byId("product-categories"), categories.join(" · "));
  const lacks = [
    product.partners_of_category && "It has no partners of its own, so these are its category’s.",
    product.partners_of_all_segments && `${state.segment} has no list of its own for it, so this is the whole shop’s.`,
    !partners.length && "It has not been bought with anything often enough.",
  ];
  const row = ({ item, count: both, lift, unavailable: isOut }) =>
    el(
      "li",
      { "data-key": item },
      el(
        "div",
        { class: "what" },
        el("strong", {}, productLink(item)),
        el(
          "span",
          { class: "muted" },
          `Together in ${counted(both, "basket")}, ${measure("lift", lift)} as often as by chance`,
        ),
      ),
      isOut && el("span", { class: "badge warn" }, "unavailable"),
    );
  fill(
    byId("product-partners"),
    lacks.map((text) => text && el("p", { class: "muted padded" }, text)),
    el("ol", { class: "rows" }, partners.map(row)),
  );
}

function drawRules({ rules, total }) {
  if (!total) return message("", "It is in no rule of this window.");
  const all = { ...NO_FILTERS, view: "", product: "", item: [state.product], sort: "count", reverse: "", page: "" };
  const row = (rule) =>
    el(
      "li",
      { "data-key": keyOf(rule) },
      el(
        "div",
        { class: "what" },
        ruleLine(rule),
        el("small", { class: "muted" }, `${counted(rule.count, "basket")} · ${rulesFigures(rule)}`),
      ),
      el("a", { class: "button", href: linkTo({ ...all, ...selecting(rule) }) }, "Open"),
    );
  fill(
    byId("product-rules"),
    el("ul", { class: "rows" }, rules.map(row)),
    total > rules.length && el("p", { class: "note" }, el("a", { href: linkTo(all) }, `All ${count(total)} rules`)),
  );
}

function drawChanges({ changes, total, compared }) {
  if (!total) return message("", "None of its rules has changed by more than chance explains.");
  const rows = changes.map((change) => changeRow(change, periodsOf(compared)));
  fill(
    byId("product-changes"),
    el("ul", { class: "changes" }, rows),
    total > changes.length && el("p", { class: "note" }, `These are the surest ${MOST} of ${count(total)}.`),
  );
}
