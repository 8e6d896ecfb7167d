// The dashboard: which view is shown, drawn again whenever the reader or the server changes something.

import { whyNothing } from "./absence.js";
import { showCart } from "./cart.js";
import { changesSummary, showChanges } from "./changes.js";
import { showDetail } from "./detail.js";
import { byId, el, fill } from "./dom.js";
import { showFilters } from "./filters.js";
import { isOutage } from "./freshness.js";
import { showNotices, showScope, showTop, snapshotSummary } from "./heading.js";
import { showHealth } from "./health.js";
import { followScope, live, togglePause, watch } from "./live.js";
import { nameOf } from "./names.js";
import { showNetwork } from "./network.js";
import { productSummary, showProduct } from "./product.js";
import { showScatter } from "./scatter.js";
import { linkTo, onChange, state } from "./state.js";
import { showTable } from "./table.js";
import { onSystemChange, toggleTheme } from "./theme.js";

const VIEWS = {
  rules: {
    title: "What is bought together",
    show: showRules,
    needs: () => live.meta,
    summary: snapshotSummary,
    hasScope: true,
  },
  cart: {
    title: "Try a cart",
    show: showCart,
    needs: () => live.meta,
    summary: () => "What a shopper would be offered, and why.",
    hasScope: true,
  },
  changes: {
    title: "Rising and falling",
    show: showChanges,
    needs: () => live.overall,
    summary: changesSummary,
  },
  product: {
    get title() {
      return nameOf(state.product);
    },
    show: showProduct,
    needs: () => live.meta,
    summary: productSummary,
    hasScope: true,
  },
  health: {
    title: "Stream health",
    show: showHealth,
    needs: () => live.status || (live.round && !isOutage()),
    summary: () => live.status && `Stored in ${live.status.store}`,
    hasScope: true,
  },
};

let shownProduct;

function showRules() {
  showFilters();
  showTable();
  showDetail();
  showScatter(render);
  showNetwork();
}

function render() {
  const isKnown = Object.hasOwn(VIEWS, state.view) && (state.view !== "product" || state.product);
  const name = isKnown ? state.view : "rules";
  if (name === "product" && shownProduct !== state.product) scrollTo(0, 0);
  shownProduct = name === "product" && state.product;
  const view = VIEWS[name];
  const canShow = Boolean(view.needs());
  for (const tab of byId("tabs").children) {
    const its = tab.dataset.view;
    tab.href = linkTo({ view: its === "rules" ? "" : its, product: "" });
    tab.ariaCurrent = its === name ? "page" : null;
  }
  for (const its of Object.keys(VIEWS)) byId(`${its}-view`).hidden = its !== name || !canShow;
  document.title = `${view.title} · streamfim`;
  fill(byId("title"), view.title);
  fill(byId("summary"), canShow && view.summary());
  showTop();
  showScope(view.hasScope);
  showNotices(name !== "health");
  byId("waiting").hidden = canShow;
  if (canShow) view.show();
  else fill(byId("waiting"), el("div", { class: isOutage() ? "state failed" : "state", role: "status" }, whyNothing()));
}

onChange(() => {
  followScope();
  render();
});
onSystemChange(render);
addEventListener("resize", render);
byId("live").addEventListener("click", togglePause);
byId("theme").addEventListener("click", () => {
  toggleTheme();
  render();
});
render();
watch(render);
