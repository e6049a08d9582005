/** @import { Place, Row } from "./types" */
import { h, svg } from "./dom.js";
import { clock, duration, headline, number, plural } from "./format.js";
import { parentOf, trunkOf } from "./lineage.js";
import { VirtualList } from "./virtual.js";

const ROW = 46;
const MID = 16;
const LANES = [16, 30];

/** The list of checkpoints. What a rewind left behind, and each fork, branches off its line. */
export class Timeline {
  /** @type {Row[]} */
  #rows = [];
  #trunk = new Uint8Array();
  /** @type {Map<number, string>} */
  #branches = new Map();
  #step = -1;
  element = h("div", { class: "timeline", role: "listbox", "aria-label": "Checkpoints", tabindex: 0 });
  #list = new VirtualList(this.element, ROW, (step) => this.#row(step));

  /** @param {(step: number) => void} choose */
  constructor(choose) {
    this.choose = choose;
  }

  /** @param {Row[]} rows @param {Place[]} origins @param {Place[]} forks */
  update(rows, origins, forks) {
    this.#rows = rows;
    this.#trunk = trunkOf(rows);
    this.#branches = new Map(origins.map(({ thread, step }) => [step, `forked from ${thread}`]));
    for (const [step, here] of Map.groupBy(forks, (fork) => fork.step)) {
      this.#branches.set(step, here.length > 1 ? plural(here.length, "fork") : `fork ${here[0].thread}`);
    }
    this.#list.resize(rows.length);
    this.#list.draw();
  }

  /** @param {number} step */
  select(step) {
    if (step === this.#step) return;
    this.#step = step;
    this.element.setAttribute("aria-activedescendant", `step-${step}`);
    this.#list.reveal(step);
    this.#list.draw();
  }

  /** @param {number} step */
  #row(step) {
    const row = this.#rows[step];
    const took = row.source === "loop" && duration(Date.parse(row.time) - Date.parse(this.#rows[step - 1].time));
    return h(
      "div",
      {
        id: `step-${step}`,
        role: "option",
        class: `row ${row.source} ${this.#trunk[step] ? "" : "abandoned"} ${row.failures ? "troubled" : ""}`,
        "aria-selected": String(step === this.#step),
        "aria-posinset": step + 1,
        "aria-setsize": this.#rows.length,
        onmousedown: () => this.choose(step),
      },
      this.#rail(step),
      h("span", { class: "title", title: headline(row) }, headline(row)),
      h("span", "index", number(step)),
      h(
        "small",
        {},
        this.#branches.has(step) && h("bdi", "branch", this.#branches.get(step)),
        !!row.failures && h("span", "failures", plural(row.failures, "error")),
        row.actor && h("bdi", {}, row.actor),
        h("span", {}, took || clock(row.time)),
      ),
    );
  }

  /** @param {number} step */
  #rail(step) {
    const [main, side] = LANES;
    const aside = (/** @type {number} */ at) => this.#trunk[at] === 0;
    const continues = (/** @type {number} */ at) => aside(at) && parentOf(this.#rows, at) === at - 1;
    const line = (/** @type {string} */ kind, /** @type {string} */ d) => svg("path", { class: kind, d });
    const branch = `M${main} ${MID}C${main} ${MID + 18} ${side} ${MID + 10} ${side} ${ROW - 6}`;
    return svg(
      "svg",
      { width: 38, height: ROW, "aria-hidden": "true" },
      line("", `M${main} ${step === 0 ? MID : 0}V${step === this.#rows.length - 1 ? MID : ROW}`),
      continues(step) && line("aside", `M${side} 0V${MID}`),
      continues(step + 1) && line("aside", aside(step) ? `M${side} ${MID}V${ROW}` : `${branch}V${ROW}`),
      this.#branches.has(step) && line("fork", aside(step) ? `M${side} ${MID}v${ROW - 6 - MID}` : branch),
      this.#branches.has(step) && svg("circle", { class: "fork", cx: side, cy: ROW - 8, r: 2.5 }),
      svg("circle", { cx: aside(step) ? side : main, cy: MID, r: 4.5 }),
    );
  }
}
