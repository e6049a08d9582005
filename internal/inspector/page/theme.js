import { button } from "./dom.js";

const THEME = "foldgraph.theme";

/** Applies the saved theme, and returns its switch. Without one the page follows the system. */
export function themeSwitch() {
  const root = document.documentElement;
  const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.style.colorScheme = localStorage.getItem(THEME) ?? "";
  function toggle() {
    const next = (root.style.colorScheme || system()) === "dark" ? "light" : "dark";
    root.style.colorScheme = next === system() ? "" : next;
    localStorage.setItem(THEME, root.style.colorScheme);
  }
  return button("◐", toggle, { class: "icon quiet", "aria-label": "Switch between light and dark" });
}
