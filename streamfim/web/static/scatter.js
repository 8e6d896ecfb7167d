// Support against confidence, coloured by lift. plotly is given numbers only, never a name.

import { byId, el, fill } from "./dom.js";
import { count, counted, measure } from "./format.js";
import { fitRange, liftColour, liftGradient, range } from "./lift.js";
import { live } from "./live.js";
import { Panel, message } from "./panel.js";
import { choice, keyOf, selectedKey } from "./state.js";
import { reveal } from "./table.js";
import { colour, isDark } from "./theme.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const plot = byId("scatter");
const panel = new Panel(byId("scatter-panel"), draw, () => void describe([], 0));
const DOUBLE_CLICK_MS = 350;
const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "autosize", doubleClickDelay: DOUBLE_CLICK_MS };
let library = "absent"; // then loading, and ready or failed
let drawn = {};
let onNewColours;

const canZoom = () => !matchMedia("(pointer: coarse)").matches; // a finger must be able to scroll past

/** `recolour` is called once the range of lifts has changed. */
export function showScatter(recolour) {
  onNewColours = recolour;
  panel.showOf(live.meta, "overview", choice());
}

// Nearly 5 MB of script, so it is fetched only when there is something to plot.
function loadLibrary() {
  const settle = (outcome) => () => ((library = outcome), onNewColours());
  library = "loading";
  document.head.append(
    el("script", { src: "static/plotly.min.js", onload: settle("ready"), onerror: settle("failed") }),
  );
}

function draw({ rules, total }) {
  if (rules.length && rules !== drawn.fitted) {
    drawn.fitted = rules;
    fitRange(rules);
    queueMicrotask(onNewColours);
  }
  describe(rules, total);
  if (!rules.length) return message("No rules to plot");
  if (library === "absent") loadLibrary();
  if (library === "failed") return message("The chart library did not load", "Reload the page to try again.");
  if (library === "loading") return el("p", {}, "Loading…");
  const looks = [selectedKey(), isDark(), plot.clientWidth].join();
  if (!plot.clientWidth || (rules === drawn.rules && looks === drawn.looks)) return;
  const isFirst = !drawn.rules;
  Object.assign(drawn, { rules, looks });
  Plotly.react(plot, traces(rules), layout(rules), CONFIG);
  if (isFirst) listen();
}

function describe(rules, total) {
  const ramp = el("span", { class: "ramp", style: { background: liftGradient() } });
  fill(byId("legend"), total > 0 && [`Lift ${measure("lift", range.low)}`, ramp, measure("lift", range.high)]);
  const thinned = `${count(rules.length)} of ${counted(total, "rule")}: where they crowd, only the table’s first.`;
  const hint = canZoom() ? "Click a rule. Drag to zoom; double-click to reset." : "Tap a rule.";
  fill(byId("scatter-note"), total > 0 && (rules.length < total ? thinned : hint));
}

function traces(rules) {
  const points = (some, rest) => ({
    type: "scatter", // not scattergl, which compiles code at run time and so breaks the content security policy
    mode: "markers",
    x: some.map((rule) => rule.support),
    y: some.map((rule) => rule.confidence),
    customdata: some.map((rule) => rule.position),
    cliponaxis: false,
    ...rest,
  });
  const ordered = rules.toSorted((one, other) => one.lift - other.lift); // the highest lifts on top
  const size = rules.length > 300 ? 6 : 9;
  const marker = {
    size,
    color: ordered.map((rule) => liftColour(rule.lift)),
    line: { width: 0.6, color: colour("surface") },
  };
  const ring = { size: size + 9, symbol: "circle-open", color: colour("ink"), line: { width: 2 } };
  const selected = selectedKey();
  return [
    points(ordered, { marker, hoverinfo: "none" }),
    points(
      rules.filter((rule) => keyOf(rule) === selected),
      { marker: ring, hoverinfo: "skip" },
    ),
  ];
}

/** Round shares for a logarithmic axis, on which plotly's own ticks crowd or vanish. */
function supportTicks(rules) {
  const supports = rules.map((rule) => rule.support);
  const decades = Math.log10(Math.max(...supports) / Math.min(...supports));
  if (decades < 0.7) return { tickformat: ".3~p", nticks: 5 };
  const steps = decades > 2.5 ? [1] : [1, 2, 5];
  return {
    tickformat: ".3~p",
    tickvals: [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => steps.map((step) => step / 10 ** power)),
  };
}

function layout(rules) {
  const axis = (text) => ({
    title: { text, standoff: 6 },
    gridcolor: colour("line"),
    zeroline: false,
    automargin: true,
  });
  return {
    width: plot.clientWidth,
    height: plot.clientHeight,
    margin: { t: 8, r: 20, b: 38, l: 60 },
    font: { family: getComputedStyle(plot).fontFamily, size: 11, color: colour("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    hovermode: "closest",
    dragmode: canZoom() && "zoom",
    uirevision: JSON.stringify(choice()), // the zoom outlasts a new snapshot, but not a new filter
    xaxis: { ...axis("Support"), type: "log", ...supportTicks(rules) },
    yaxis: { ...axis("Confidence"), tickformat: ".3~p", nticks: 6 },
  };
}

function listen() {
  const ruleAt = ({ points }) => drawn.rules.find((rule) => rule.position === points[0].customdata);
  plot.on("plotly_hover", (hover) => showTooltip(hover.event, ruleAt(hover)));
  plot.on("plotly_unhover", hideTooltip);
  // A click waits, in case it is half of a double click.
  let [waiting, resetAt] = [null, -Infinity];
  plot.on("plotly_doubleclick", () => (clearTimeout(waiting), (resetAt = performance.now())));
  plot.on("plotly_click", (click) => {
    const rule = ruleAt(click);
    clearTimeout(waiting);
    if (performance.now() - resetAt > DOUBLE_CLICK_MS)
      waiting = setTimeout(() => reveal(rule, rule.position), DOUBLE_CLICK_MS);
  });
}
