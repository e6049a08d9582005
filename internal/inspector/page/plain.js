/** @import { Plain, ToolCall } from "./types" */
import { h } from "./dom.js";
import { words } from "./format.js";

const LONG = 300; // characters, beyond which a text scrolls in a box of its own
// These could hide text, or make an amount or an address read as another.
const DECEPTIVE = /[\u007f-\u009f\u200b\u202a-\u202e\u2066-\u2069\ufeff]/g;

/** A user's text, with its line breaks and in its own direction. @param {string} text @param {boolean} [cut] */
export function prose(text, cut) {
  const shown = text.replace(DECEPTIVE, (c) => `⟨U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);
  return h("div", { class: "prose", dir: "auto" }, shown, cut && h("span", "muted", " …"));
}

/** Shows a value without JSON's punctuation. @param {Plain} value @returns {HTMLElement} */
export function plain({ kind, text = "", items, cut }) {
  const more = cut && !items?.at(-1)?.cut && h("span", "muted", "…");
  if (items && kind === "list") return h("ul", "items", ...items.map((item) => h("li", {}, plain(item))), more);
  if (items) {
    const facts = items.flatMap((item) => [h("dt", { title: item.key }, prose(words(item.key ?? ""))), h("dd", {}, plain(item))]);
    return h("dl", "facts", ...facts, more);
  }
  if (kind === "boolean") return prose(text === "true" ? "Yes" : "No");
  if (kind === "null" || !text) return h("div", "muted", cut ? "…" : "none");
  return text.length > LONG ? h("div", { class: "long", tabindex: 0 }, prose(text, cut)) : prose(text, cut);
}

/** @param {ToolCall} call */
export const argumentsOf = ({ args }) => (args.items || args.text) && plain(args);
