// The address's fragment holds the view, the thread, the step and the list's filters, so any view can be linked to.
import { h, named } from "./dom.js";

const fragment = () => new URLSearchParams(location.hash.slice(1));

/** The present address with some parameters changed. An empty one is removed. @param {Record<string, string | string[]>} changes */
export function linkWith(changes) {
  const next = fragment();
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [values].flat()) if (value) next.append(name, value);
  }
  return `#${next}`;
}

/** @param {string} thread @param {number} [step] */
export const linkTo = (thread, step) => linkWith({ view: "", thread, step: String(step ?? "") });

/** @param {string} thread @param {number} [step] */
export const threadLink = (thread, step) => h("a", { href: linkTo(thread, step) }, named(thread));

export function currentRoute() {
  const { token, view, thread, step = "" } = Object.fromEntries(fragment());
  return { token, view, thread, step: /^\d+$/.test(step) ? Number(step) : undefined };
}

export function currentFilters() {
  const { search = "", status = "", graph = "", waits = "" } = Object.fromEntries(fragment());
  return { search, status, graph, waits, where: fragment().getAll("where") };
}

let pending = 0;

/**
 * Notes the step in the address. Browsers limit how often that may change, so it waits for a lull.
 * @param {string} thread
 * @param {number} [step]
 */
export function remember(thread, step) {
  const from = location.hash;
  clearTimeout(pending);
  pending = setTimeout(() => location.hash === from && history.replaceState(null, "", linkTo(thread, step)), 150);
}
