// The address's fragment holds the thread and the step, so any view can be linked to.
import { h, named } from "./dom.js";

/** @param {string} thread @param {number} [step] */
export function linkTo(thread, step) {
  return `#${new URLSearchParams(step === undefined ? { thread } : { thread, step: String(step) })}`;
}

/** @param {string} thread @param {number} [step] */
export const threadLink = (thread, step) => h("a", { href: linkTo(thread, step) }, named(thread));

export function currentRoute() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const step = fragment.get("step") ?? "";
  return { token: fragment.get("token"), thread: fragment.get("thread"), step: /^\d+$/.test(step) ? Number(step) : undefined };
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
