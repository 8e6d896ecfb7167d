// Numbers, times and measures as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const dateAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
const UNITS = { ms: "millisecond", s: "second", m: "minute", h: "hour", d: "day", w: "week" };
const TITLES = { count: "Baskets", chi2: "Chi-squared", fisher: "Fisher’s p", zhang: "Zhang’s measure" };

export const count = (number) => whole.format(number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const isShare = (name) => name === "support" || name === "confidence";
export const titleOf = (name) => TITLES[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const isCount = (name) => name === "count" || name === "customers";

/** The server's words, without the clauses that are meant for someone at a terminal. */
export function sentence(message) {
  const clauses = message.replace(/^--[\w-]+: /, "").split(/(?<=[;.]) /);
  const text = clauses
    .filter((clause) => !/(^|\s)--[a-z]|`/.test(clause))
    .join(" ")
    .replace(/;$/, "");
  return text && text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

/** The lowest value that `measure` rounds up to this one. */
export function lowestShownAs(name, value) {
  if (isCount(name) || !value) return value;
  if (Math.abs(value) >= 1000) return Number.isInteger(value) ? value - 0.5 : value;
  if (Number(value.toPrecision(3)) !== value) return value;
  const lastDigit = 10 ** (Math.floor(Math.log10(Math.abs(value - 1e-9 * Math.abs(value)))) - 2);
  return Number((value - lastDigit / 2).toPrecision(12));
}

/** JSON spells an undefined value null, and an infinite one as a string. */
export function number(value) {
  if (value === null || value === undefined) return "–";
  if (typeof value === "string") return value.replace("Infinity", "∞");
  if (value === 0 || Math.abs(value) >= 1000) return count(value);
  return Math.abs(value) < 0.0001 ? value.toExponential(1) : threeDigits.format(value);
}

export const percent = (share) => (typeof share === "number" ? `${number(100 * share)}%` : "–");

export function measure(name, value) {
  if (isCount(name)) return count(value);
  if (isShare(name)) return percent(value);
  return name === "lift" && typeof value === "number" ? `${number(value)}×` : number(value);
}

export const rulesFigures = (rule) =>
  ["support", "confidence", "lift", "customers", "value"]
    .filter((name) => name in rule)
    .map((name) => `${titleOf(name)} ${measure(name, rule[name])}`)
    .join(" · ");

export function duration(text) {
  const [, size, unit] = /^(\d+)([a-z]+)$/.exec(text) ?? [];
  return UNITS[unit] ? counted(Number(size), UNITS[unit]) : text === "all" ? "All time" : text;
}

/** Windows are aligned in UTC, so in that zone their bounds are round. */
export const instant = (text) => dateAndTime.format(new Date(text));

export function period({ start, end }) {
  if (!end) return "no events yet";
  return `${start ? `${instant(start)} to` : "up to"} ${instant(end)} UTC`;
}

/** Both times are the server's, so a wrong clock in the browser does not matter. */
export function age(then, now) {
  const seconds = Math.max(0, (new Date(now) - new Date(then)) / 1000);
  if (seconds < 1) return "a moment";
  const [unit, size] = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ].find(([, size]) => seconds >= size) ?? ["second", 1];
  return counted(Math.floor(seconds / size), unit);
}
