/** @import { Row, Tally, Wait } from "./types" */
import { button, h } from "./dom.js";

const numbers = new Intl.NumberFormat("en");
const clocks = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
const deadlines = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

/** @param {number} n */
export const number = (n) => numbers.format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} time */
export const clock = (time) => clocks.format(new Date(time));

/** @param {string} time */
export const date = (time) => dates.format(new Date(time));

/** @param {string} time */
export const deadline = (time) => deadlines.format(new Date(time));

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${ms} ms`;
  if (ms < 60e3) return `${(ms / 1e3).toFixed(1)} s`;
  if (ms < 3600e3) return `${Math.round(ms / 60e3)} min`;
  return ms < 48 * 3600e3 ? `${Math.round(ms / 3600e3)} h` : `${Math.round(ms / 86400e3)} d`;
}

/** @param {string} time */
export function ago(time) {
  const ms = Date.now() - Date.parse(time);
  return ms < 60e3 ? "just now" : `${duration(ms)} ago`;
}

/** @param {string} text */
export const capital = (text) => text.replace(/^[a-z]/, (letter) => letter.toUpperCase());

/** Turns a name such as loan_amount into a label. @param {string} name */
export function words(name, first = true) {
  const spaced = name.replace(/(?<=[^_])_(?=[^_])/g, " ");
  return first ? capital(spaced) : spaced;
}

/** @param {Tally[]} tallies */
export const nodes = (tallies) => tallies.map(({ node, count }) => (count > 1 ? `${node} ×${number(count)}` : node)).join(", ");

/** @param {Row} row */
export function headline({ source, ran = [], from, undoes }) {
  if (source === "loop") return undoes ? `${nodes(ran)} undoes ${undoes}` : nodes(ran);
  if (source === "undo") return "Undo begins";
  if (source === "rewind") return from === -1 ? "Rewind to the start" : `Rewind to step ${from}`;
  if (source === "update") return ran.length ? `Edit as ${ran[0].node}` : "Edit";
  return source === "input" ? "Input" : "Migration";
}

/** @param {Wait} wait */
export function waitsFor({ node, kind, name, tasks = 1, deadline }) {
  const who = nodes([{ node, count: tasks }]);
  if (kind === "interrupt") return `${who} waits for an answer`;
  if (kind === "retry") return `${who} waits to try again`;
  if (kind === "sleep") return deadline ? `${who} sleeps until ${date(deadline)}` : `${who} sleeps`;
  return `${who} waits for ${kind === "graph" ? "subgraph" : kind} ${name ?? ""}`;
}

/** @param {string} state */
export const pill = (state) => h("span", `pill ${state}`, state);

/**
 * @param {{offset: number, page: number, total: number}} list
 * @param {(offset: number) => unknown} go
 */
export function pager({ offset, page, total }, go) {
  if (total <= page) return null;
  return h(
    "div",
    "pager",
    button("Previous", () => go(offset - page), { class: "quiet", disabled: offset === 0 }),
    `${number(offset + 1)}–${number(Math.min(offset + page, total))} of ${number(total)}`,
    button("Next", () => go(offset + page), { class: "quiet", disabled: offset + page >= total }),
  );
}
