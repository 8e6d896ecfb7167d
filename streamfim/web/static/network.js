// The items of the table's first rules, with an arrow from each antecedent to each consequent.

import { byId, fill, svg } from "./dom.js";
import { counted } from "./format.js";
import { labelsOf } from "./labels.js";
import { arrange } from "./layout.js";
import { liftColour } from "./lift.js";
import { live } from "./live.js";
import { learnNames, nameOf } from "./names.js";
import { Panel, message } from "./panel.js";
import { choice, keyOf, selectedKey, state } from "./state.js";
import { reveal } from "./table.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const MOST_RULES = 60;
const MOST_LINKS = 40;
const box = byId("network");
const panel = new Panel(byId("network-panel"), draw, () => void fill(byId("network-note")));
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `bold 11px ${getComputedStyle(box).fontFamily}`;
let placed = { shape: "", nodes: new Map() };

export function showNetwork() {
  panel.showOf(live.meta, "rules", { ...choice(), limit: MOST_RULES });
}

// In square pixels, with air around.
const areaOf = (item) => 55 * (ruler.measureText(labelsOf([item], nameOf).get(item)).width + 40);

/** As many of the first rules as fit. A node and a link each stand for the first rule that has them. */
function graphOf(rules, area) {
  const [nodes, links] = [new Map(), new Map()];
  let [used, taken] = [0, 0];
  for (const rule of rules) {
    const added = [...rule.antecedent, ...rule.consequent].filter((item) => !nodes.has(item));
    learnNames(rule);
    taken += added.reduce((sum, item) => sum + areaOf(item), 0);
    if (used && (taken > area || links.size > MOST_LINKS)) break;
    for (const item of added) nodes.set(item, { item, rule, degree: 0 });
    for (const from of rule.antecedent.map((item) => nodes.get(item))) {
      for (const to of rule.consequent.map((item) => nodes.get(item))) {
        const key = JSON.stringify([from.item, to.item]);
        if (links.has(key)) continue;
        links.set(key, { from, to, rule, position: used });
        from.degree += 1;
        to.degree += 1;
      }
    }
    used += 1;
  }
  for (const [item, label] of labelsOf([...nodes.keys()], nameOf)) nodes.get(item).label = label;
  return { nodes, links, used };
}

/** Nodes keep their places from one snapshot to the next, and nothing moves while the graph is the same. */
function place({ nodes, links }, width, height) {
  const shape = [width, ...[...links.keys()].sort()].join();
  for (const node of nodes.values()) {
    const { x, y, isLabelAbove } = (width === placed.width && placed.nodes.get(node.item)) || {};
    const radius = Math.min(8, 3.5 + Math.sqrt(node.degree));
    Object.assign(node, { x, y, isLabelAbove, radius, width: Math.max(24, ruler.measureText(node.label).width) });
  }
  if (shape !== placed.shape) arrange([...nodes.values()], [...links.values()], width, height);
  placed = { shape, width, nodes };
}

function draw({ rules, total }) {
  const { clientWidth: width, clientHeight: height } = box;
  if (!rules.length) {
    fill(byId("network-note"));
    return message("No items to link");
  }
  if (!width) return;
  const graph = graphOf(rules, width * height);
  place(graph, width, height);
  const which = graph.used < total ? `The table’s first ${counted(graph.used, "rule")}. ` : "";
  fill(byId("network-note"), `${which}Click an item or an arrow.`);
  const parts = [[...graph.links.values()].map(arrow), [...graph.nodes.values()].map(dot)];
  fill(box, svg("svg", { width, height, role: "group", "aria-label": "Items", onkeydown: onKey }, parts));
}

function arrow({ from, to, rule, position }) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const angle = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  const [tip, paint] = [length - to.radius - 2, liftColour(rule.lift)];
  return svg(
    "g",
    {
      class: keyOf(rule) === selectedKey() ? "link selected" : "link",
      transform: `translate(${from.x} ${from.y}) rotate(${angle})`,
      "data-rule": keyOf(rule),
      onclick: () => reveal(rule, position),
      onpointermove: (event) => showTooltip(event, rule),
      onpointerleave: hideTooltip,
    },
    // Two arrows may share a line. Each is then clicked on the half nearer its head.
    svg("path", {
      class: "reach",
      d: `M${placed.shape.includes(JSON.stringify([to.item, from.item])) ? length / 2 : 0} 0H${length}`,
    }),
    svg("path", {
      class: "line",
      d: `M${from.radius + 7} 0H${tip - 5}`,
      stroke: paint,
      "stroke-width": 1 + 1.5 * rule.confidence,
    }),
    svg("path", { d: `M${tip} 0l-7 -3.8v7.6z`, fill: paint }),
  );
}

/** A click narrows the table to the item and selects its first rule. A second click widens it again. */
function dot({ item, rule, label, x, y, radius, isLabelAbove }, at) {
  const isOnly = () => state.item.length === 1 && state.item[0] === item;
  return svg(
    "g",
    {
      class: [...state.if, ...state.then].includes(item) ? "node selected" : "node",
      transform: `translate(${x} ${y})`,
      role: "button",
      tabindex: at ? -1 : 0,
      "aria-label": `Rules with ${nameOf(item)}`,
      "aria-pressed": isOnly(),
      "data-key": item,
      onclick: () => reveal(rule, 0, { item: isOnly() ? [] : [item] }),
    },
    svg("title", {}, nameOf(item)),
    svg("circle", { r: radius }),
    svg("text", { y: isLabelAbove ? -radius - 5 : radius + 12 }, label),
  );
}

function onKey(event) {
  const nodes = [...box.querySelectorAll(".node")];
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (step) nodes.at((nodes.indexOf(event.target) + step) % nodes.length).focus();
  else if (event.key === "Enter" || event.key === " ") event.target.dispatchEvent(new MouseEvent("click"));
  else return;
  event.preventDefault();
}
