// Placing a small graph in a box: links pull, nodes push, and labels must not overlap.

const ROUNDS = 320;
const GOLDEN_ANGLE = 2.399963;
const EDGE = 24; // room for a label above or below a node
const LINE = 34; // the height of a node with its label

/** Sets `x` and `y` of each node, which has a `width`. A node that has a place already stays near it. */
export function arrange(nodes, links, width, height) {
  const spacing = Math.min(110, Math.sqrt((width * height) / nodes.length));
  const isSettled = nodes.filter((node) => node.x !== undefined).length > 0.7 * nodes.length;
  seed(nodes, links, width, height);
  for (let round = 0; round < ROUNDS; round++) {
    const heat = (isSettled ? 0.15 : 1) * Math.max(0, 1 - round / (0.85 * ROUNDS));
    for (const { from, to } of links) pull(from, to, spacing * 0.8, 0.25 * heat);
    nodes.forEach((node, at) => {
      for (const other of nodes.slice(at + 1)) {
        push(node, other, spacing * 1.5, 0.035 * heat);
        if (round > ROUNDS / 3) separate(node, other);
      }
      node.x += (width / 2 - node.x) * 0.004 * heat;
      node.y += (height / 2 - node.y) * 0.012 * heat;
    });
    for (const node of nodes) {
      node.x = Math.min(width - node.width / 2 - 6, Math.max(node.width / 2 + 6, node.x));
      node.y = Math.min(height - EDGE, Math.max(EDGE, node.y));
    }
  }
  placeLabels(nodes, links);
}

/** A label goes above its node if the links leave downwards, and no other label is in the way. */
function placeLabels(nodes, links) {
  for (const node of nodes) {
    const downwards = neighbours(node, links).reduce((sum, other) => sum + other.y - node.y, 0) > 0;
    const isInTheWay = (other) =>
      other.y < node.y && node.y - other.y < 1.4 * LINE && Math.abs(other.x - node.x) < (node.width + other.width) / 2;
    node.isLabelAbove = downwards && !nodes.some(isInTheWay);
  }
}

const neighbours = (node, links) => links.flatMap(({ from, to }) => (from === node ? [to] : to === node ? [from] : []));

/** A new node starts beside a neighbour, or else on a spiral. No chance is involved, so a reload draws the same. */
function seed(nodes, links, width, height) {
  nodes.forEach((node, at) => {
    if (node.x !== undefined) return;
    const near = neighbours(node, links).find((other) => other.x !== undefined);
    const reach = near ? 0.05 : 0.45 * Math.sqrt(at / nodes.length);
    node.x = (near?.x ?? width / 2) + Math.cos(at * GOLDEN_ANGLE) * reach * width;
    node.y = (near?.y ?? height / 2) + Math.sin(at * GOLDEN_ANGLE) * reach * height;
  });
}

function move(one, other, dx, dy) {
  [one.x, one.y, other.x, other.y] = [one.x + dx, one.y + dy, other.x - dx, other.y - dy];
}

/** Move both part of the way to being `length` apart. */
function pull(one, other, length, strength) {
  const [dx, dy] = [other.x - one.x || 0.1, other.y - one.y];
  const share = (1 - length / Math.hypot(dx, dy)) * strength;
  move(one, other, dx * share, dy * share);
}

function push(one, other, length, strength) {
  if (Math.hypot(other.x - one.x, other.y - one.y) < length) pull(one, other, length, strength);
}

function separate(one, other) {
  const [dx, dy] = [other.x - one.x, other.y - one.y];
  const [across, down] = [(one.width + other.width) / 2 + 6 - Math.abs(dx), LINE - Math.abs(dy)];
  if (across <= 0 || down <= 0) return;
  if (across < down) move(one, other, (dx < 0 ? across : -across) / 2, 0);
  else move(one, other, 0, (dy < 0 ? down : -down) / 2);
}
