/** @import { Incident, Task, Tasks } from "./types" */
import { h, named } from "./dom.js";
import { clock, duration, pager, pill, plural } from "./format.js";
import { linkTo } from "./route.js";
import { failureText, inline } from "./value.js";

/** @param {Incident} incident */
function incidentItem({ time, error, ms, asked, answer, actor }) {
  const what = error ? `failed${ms ? ` after ${duration(ms)}` : ""}` : asked ? "asked" : "answered";
  const value = asked ?? answer;
  const heading = h("small", {}, `${clock(time)} ${what}`, actor && " by ", actor && named(actor));
  return h("li", {}, heading, error && failureText(error), value && inline(value));
}

/** @param {Task} task @param {number} slowest */
function taskItem({ id, node, state, attempts, ms, input, wrote, child, incidents, earlier }, slowest) {
  const bar = h("i");
  bar.style.width = `${(100 * (ms ?? 0)) / Math.max(1, slowest)}%`;
  return h(
    "li",
    `task ${state}`,
    h(
      "div",
      "line",
      named(node),
      state !== "done" && pill(state),
      attempts > 1 && h("span", "attempts", plural(attempts, "attempt")),
      child && h("a", { href: linkTo(child) }, "Open subgraph"),
      h("span", "grow"),
      ms !== undefined && h("span", "bar", bar),
      ms !== undefined && h("span", "took", duration(ms)),
    ),
    id && h("small", "id", id),
    input && h("div", "flow", h("small", {}, "input"), inline(input)),
    wrote && h("div", "flow", h("small", {}, "wrote"), inline(wrote)),
    !!earlier && h("small", {}, `${plural(earlier, "earlier event")} not shown`),
    incidents.length > 0 && h("ol", "incidents", ...incidents.map(incidentItem)),
  );
}

/** @param {Tasks} tasks @param {(offset: number) => void} turn */
export function taskList(tasks, turn) {
  return [h("ul", "card", ...tasks.tasks.map((task) => taskItem(task, tasks.slowest))), pager(tasks, turn)];
}
