// Short labels for long names, which still tell them apart.

const LONGEST = 22;
const size = (text) => [...text].length;

/** By item. The words that the names share go first, and then the middle. */
export function labelsOf(items, nameOf) {
  const wordsOf = (item) => nameOf(item).split(/\s+/);
  const uses = Map.groupBy(
    items.flatMap((item) => [...new Set(wordsOf(item))]),
    (word) => word,
  );
  const labels = new Map(items.map((item) => [item, shortened(wordsOf(item), (word) => uses.get(word).length)]));
  const alike = Map.groupBy(items, (item) => labels.get(item));
  for (const same of alike.values()) {
    if (same.length > 1) same.toSorted().forEach((item, at) => labels.set(item, `${labels.get(item)} (${at + 1})`));
  }
  return labels;
}

function shortened(words, usesOf) {
  const kept = [...words];
  const text = () => kept.join(" ").replace(/ ?…( …)* ?/g, "…");
  const commonestFirst = [...words.keys()].sort(
    (one, other) => usesOf(words[other]) - usesOf(words[one]) || one - other,
  );
  for (const at of commonestFirst.slice(0, -1)) if (size(text()) > LONGEST && usesOf(words[at]) > 1) kept[at] = "…";
  const letters = [...text()];
  if (letters.length > LONGEST) letters.splice(LONGEST / 2, letters.length - LONGEST + 1, "…");
  return letters.join("");
}
