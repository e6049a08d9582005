/** @import { Row, Thread } from "./types" */

/** The step that a step's state comes from. @param {Row[]} rows @param {number} step */
export const parentOf = (rows, step) => rows[step].from ?? step - 1;

/** Marks the steps that lead to the last one. The others were left behind by a rewind. @param {Row[]} rows */
export function trunkOf(rows) {
  const trunk = new Uint8Array(rows.length);
  for (let step = rows.length - 1; step >= 0; step = Math.min(step - 1, parentOf(rows, step))) trunk[step] = 1;
  return trunk;
}

/** @param {string} from @param {string} to */
export const edgeKey = (from, to) => `${from.length}:${from}${to}`;

/** @typedef {{state: string, badge?: {done?: number, count: number}}} Light */

/**
 * Says how the graph looks at a step: what ran in it, what comes next, and the path of its run so far.
 * @param {Row[]} rows
 * @param {number} step
 * @param {Thread["progress"]} progress Of the open tasks, if the step is the last.
 */
export function lightsAt(rows, step, progress) {
  /** @type {Map<string, Light>} */
  const nodes = new Map();
  /** @type {Map<string, string>} */
  const edges = new Map();
  for (let at = step; at >= 0; at = Math.min(at - 1, parentOf(rows, at))) {
    const { ran = [], next = [], source } = rows[at];
    for (const { node, count } of ran) {
      if (!nodes.has(node)) nodes.set(node, { state: at === step ? "ran" : "visited", badge: { count } });
      for (const to of next.length ? next : [{ node: "END" }]) {
        if (!edges.has(edgeKey(node, to.node))) edges.set(edgeKey(node, to.node), at === step ? "lit" : "visited");
      }
    }
    if (source === "input") break;
  }
  for (const { node, count } of rows[step]?.next ?? []) {
    if (nodes.get(node)?.state !== "ran") nodes.set(node, { state: "next", badge: { count } });
  }
  if (rows[step] && !rows[step].next) nodes.set("END", { state: "ran" });
  for (const { node, state, done, count } of progress) {
    if (state !== "scheduled") nodes.set(node, { state, badge: { done, count } });
  }
  return { nodes, edges };
}
