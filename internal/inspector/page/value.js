/** @import { Failure, Value } from "./types" */
import { get } from "./api.js";
import { closeButton, modal } from "./dialog.js";
import { button, h } from "./dom.js";
import { plural } from "./format.js";
import { VirtualList } from "./virtual.js";
import { report } from "./work.js";

const TOKENS = /("(?:[^"\\]|\\.)*"?)(:?)|(-?\d[\d.eE+-]*)|(true|false|null)/g;
// These would make what is shown differ from what is stored.
const DECEPTIVE = /[\u007f-\u009f\u200b\u2028-\u202e\u2066-\u2069\ufeff]/g;
const LINE_HEIGHT = 19;
const WRAPPED = /.{1,110}/gu;

/** @param {string} json */
const honest = (json) => json.replace(DECEPTIVE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @param {string} json */
function highlight(json) {
  const parts = [];
  let at = 0;
  for (const match of json.matchAll(TOKENS)) {
    const [whole, string, colon = "", number] = match;
    const kind = colon ? "key" : string ? "string" : number ? "number" : "literal";
    parts.push(json.slice(at, match.index), h("span", kind, string ?? whole), colon);
    at = match.index + whole.length;
  }
  return [...parts, json.slice(at)];
}

/** @param {Value} value */
export function inline({ json, cut, late }) {
  const parts = late ? ["… ", h("span", "string", honest(json))] : highlight(honest(json));
  return h("pre", "json", ...parts, cut && h("span", "muted", " …"));
}

/** @param {Value} value */
export const summary = ({ kind, items }) => (items ? plural(items, kind === "list" ? "item" : "key") : "");

/**
 * A button that shows the whole of a value of which the page has only the beginning.
 * @param {string} title
 * @param {Record<string, string | number>} query
 */
export function showAll(title, query) {
  const show = () => get("value", query).then((value) => viewer(title, value), report);
  return button("Show all", show, { class: "quiet", "aria-label": `Show all of ${title}` });
}

/** @param {string} title @param {Value} value */
function viewer(title, value) {
  const lines = honest(value.json).match(WRAPPED) ?? [];
  const viewport = h("div", { class: "viewer json", tabindex: 0 });
  const href = URL.createObjectURL(new Blob([value.json], { type: "application/json" }));
  const extent = [summary(value), plural(value.json.length, "character"), value.cut && "cut short"].filter(Boolean).join(", ");
  const download = h("a", { href, download: "value.json" }, "Download");
  const dialog = modal(title, viewport, h("footer", {}, h("span", "muted grow", extent), download, closeButton(viewport)));
  dialog.addEventListener("close", () => URL.revokeObjectURL(href));
  const list = new VirtualList(viewport, LINE_HEIGHT, (index) => h("div", {}, lines[index]));
  list.resize(lines.length);
  list.draw();
}

/** @param {Failure} failure */
export function failureText({ code, message, status, body }) {
  const label = [code, status].filter(Boolean).join(" ");
  return h("div", "failure", label && h("code", {}, label), " ", message, body && inline(body));
}
