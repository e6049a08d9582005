/** @import { Author, Change, Edit, Value } from "./types" */
import { h, named } from "./dom.js";
import { nodes, plural } from "./format.js";
import { inline } from "./value.js";

const FIRST_EDITS = 3;

/** @param {Author} author */
function authorChip({ node, task, actor, count }) {
  return h(
    "span",
    { class: node ? "author" : "author person", title: task && `task ${task}` },
    named(node ? nodes([{ node, count }]) : (actor ?? "")),
  );
}

/** @param {"ins" | "del"} tag @param {string} path @param {Value | undefined} value */
function side(tag, path, value) {
  return value && h(tag, {}, h("b", {}, tag === "ins" ? "+" : "−"), path && h("bdi", "path", path), inline(value));
}

/** @param {Edit} edit */
const editLines = ({ path, before, after }) => [side("del", path, before), side("ins", path, after)];

/** @param {Change} change */
export function changeCard({ field, by, edits, more = 0 }) {
  const folded = edits.length > FIRST_EDITS + 1 ? edits.slice(FIRST_EDITS) : [];
  const rest = [...folded.flatMap(editLines), more > 0 && h("small", "more", `${plural(more, "more change")} not shown`)];
  return h(
    "article",
    { class: "card change", "data-field": field },
    h("header", {}, named(field), h("span", "grow"), ...by.map(authorChip)),
    ...edits.slice(0, edits.length - folded.length).flatMap(editLines),
    folded.length > 0 && h("details", {}, h("summary", "more", plural(folded.length + more, "more change")), ...rest),
  );
}
