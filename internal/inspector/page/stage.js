/** @import { Drawing, DrawnNode, Progress, Row } from "./types" */
import { get } from "./api.js";
import { button, changeDetector, fill, h, named } from "./dom.js";
import { GraphView } from "./graph.js";
import { lightsAt } from "./lineage.js";
import { linkTo } from "./route.js";
import { report } from "./work.js";

/** @type {Map<string, Drawing>} */
const drawings = new Map();

/** @param {string} id A thread that uses it. @param {string} version @param {string[]} [path] Of subgraph nodes. */
export async function drawingOf(id, version, path = []) {
  const key = JSON.stringify([version, path]);
  const drawing = drawings.get(key) ?? (await get("graph", { id, version, node: path }));
  drawings.set(key, drawing);
  return drawing;
}

/** A thread's graph: which definition is drawn, what is lit, and where a click on a node leads. */
export class Stage {
  #version = "";
  /** @type {string[]} The subgraph that is open, if it has no thread to go to. */
  #path = [];
  /** @type {{rows: Row[], step: number, progress: Progress[]}} */
  #at = { rows: [], step: -1, progress: [] };
  #moved = changeDetector();
  #graph = new GraphView((node) => this.#activate(node).catch(report));
  element = this.#graph.element;

  /** @param {string} id @param {(step: number) => void} choose */
  constructor(id, choose) {
    this.id = id;
    this.choose = choose;
  }

  /** @param {Row[]} rows @param {number} step @param {Progress[]} progress */
  light(rows, step, progress) {
    this.#at = { rows, step, progress };
    const lights = this.#path.length ? lightsAt([], -1, []) : lightsAt(rows, step, progress);
    this.#graph.light(lights, this.#moved([step, this.#version]));
  }

  /** @param {string} version @param {string[]} [path] */
  async draw(version, path) {
    if (version === this.#version && !path) return;
    path ??= [];
    const drawing = await drawingOf(this.id, version, path);
    [this.#version, this.#path] = [version, path];
    this.#graph.draw(drawing);
    this.light(this.#at.rows, this.#at.step, this.#at.progress);
    const back = path.length > 0 && button("‹ Back", () => this.draw(version, path.slice(0, -1)).catch(report));
    const note = back ? "has not run here" : version.slice(0, 8);
    fill(this.#graph.crumbs, back, named(drawing.name), h("small", { title: `version ${version}` }, note));
  }

  /** @param {DrawnNode} node */
  async #activate({ name, kind }) {
    const { rows, step } = this.#at;
    const ends = (/** @type {number} */ at) => at === rows.length || rows[at].source === "loop";
    const runs = this.#path.length
      ? []
      : rows.flatMap(({ next }, at) => (ends(at + 1) && next?.some(({ node }) => node === name) ? [at + 1] : []));
    if (kind !== "graph") {
      if (runs.length) this.choose(runs.find((at) => at > step && at < rows.length) ?? runs[0]);
      return;
    }
    const nearest = runs.includes(step) ? step : (runs.findLast((at) => at <= step + 1) ?? runs[0]);
    const found = nearest && (await get("tasks", { id: this.id, step: nearest, node: name }));
    const child = found && found.tasks.find((task) => task.child)?.child;
    if (child) location.hash = linkTo(child);
    else await this.draw(this.#version, [...this.#path, name]);
  }
}
