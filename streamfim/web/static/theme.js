// Light or dark: the system's choice until the reader makes one.

const KEY = "streamfim-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

// Storage throws where the browser blocks it. The choice then lasts until the next reload.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

root.dataset.theme = withStorage((storage) => storage.getItem(KEY)) ?? "system";

export const isDark = () => (root.dataset.theme === "system" ? system.matches : root.dataset.theme === "dark");
export const onSystemChange = (listener) => system.addEventListener("change", listener);

export function toggleTheme() {
  const wanted = !isDark();
  root.dataset.theme = wanted === system.matches ? "system" : wanted ? "dark" : "light";
  withStorage((storage) => storage.setItem(KEY, root.dataset.theme));
}

/** A colour of theme.css, for a chart that cannot read style sheets. */
export function colour(name) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(--${name})`;
  const value = getComputedStyle(probe).color;
  probe.remove();
  return value;
}
