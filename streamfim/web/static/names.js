// The catalogue's names. Most come with the answers; those of a link that someone has sent must be asked for.

import { address, get } from "./api.js";
import { live, redraw } from "./live.js";

const AT_ONCE = 50;
const names = new Map(); // null for an item that has none, or is being asked for
let [digest, wanted] = [null, []];

export function nameOf(item) {
  followCatalogue();
  if (!names.has(item) && live.overall?.settings.catalogue) {
    names.set(item, null);
    if (wanted.push(item) === 1) setTimeout(lookUp);
  }
  return names.get(item) ?? item;
}

export function learnName({ item, name }) {
  followCatalogue();
  names.set(item, name ?? names.get(item) ?? null);
}

export function learnNames(rule) {
  for (const side of ["antecedent", "consequent"]) {
    rule[side].forEach((item, at) => learnName({ item, name: rule[`${side}_names`]?.[at] }));
  }
}

function followCatalogue() {
  if (live.overall?.catalogue !== digest) names.clear();
  digest = live.overall?.catalogue;
}

async function lookUp() {
  while (wanted.length) {
    const items = wanted.splice(0, AT_ONCE);
    const [answer] = await Promise.allSettled([get(address("names", { item: items }))]);
    if (!answer.value) return items.forEach((item) => names.delete(item));
    for (const [item, name] of Object.entries(answer.value.names)) learnName({ item, name });
  }
  redraw();
}
