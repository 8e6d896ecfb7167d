// The colour of a lift. The scatter plot sets the range, and the table and the network follow it.

import { isDark } from "./theme.js";

// Lightness runs one way, so the order shows without colour vision too.
const LIGHT = [
  [134, 205, 180],
  [30, 140, 160],
  [55, 40, 140],
];
const DARK = [
  [62, 98, 140],
  [56, 184, 170],
  [246, 226, 122],
];

export const range = { low: 1, high: 10 };

export function fitRange(rules) {
  const lifts = rules.map((rule) => rule.lift);
  Object.assign(range, { low: Math.min(...lifts), high: Math.max(...lifts) });
}

function colourAt(share) {
  const stops = isDark() ? DARK : LIGHT;
  const place = Math.min(1, Math.max(0, share)) * (stops.length - 1);
  const from = Math.min(Math.floor(place), stops.length - 2);
  return `rgb(${stops[from].map((part, at) => Math.round(part + (stops[from + 1][at] - part) * (place - from)))})`;
}

/** On a logarithmic scale, since lift is a ratio. */
export const liftColour = (lift) =>
  colourAt(range.high > range.low ? Math.log(lift / range.low) / Math.log(range.high / range.low) : 0.5);

export const liftGradient = () => `linear-gradient(to right, ${[0, 0.5, 1].map(colourAt)})`;
