/** @import { Decision, Place, Row } from "./types" */
import { titleOf, toneOf } from "./decisions.js";
import { h, svg } from "./dom.js";
import { clock, duration, headline, nodes, number, plural } from "./format.js";
import { parentOf, trunkOf } from "./lineage.js";
import { VirtualList } from "./virtual.js";

const ROW = 46;
const MID = 16;
const LANES = [16, 30];

/** @param {Decision | undefined} decision */
const who = (decision) => [
  decision?.override && h("span", "failures", "override"),
  decision?.actor && h("bdi", {}, `${decision.actor} (${decision.grade})`),
  decision?.reason && h("bdi", "why", decision.reason),
];

/** The list of checkpoints, and of the decisions between them. What a rewind left behind, and each fork, branches off its line. */
export class Timeline {
  /** @type {Row[]} */
  #rows = [];
  #trunk = new Uint8Array();
  /** @type {Map<number, string>} */
  #branches = new Map();
  /** @type {{step: number, decision?: Decision}[]} A step has the decision that made it, if any. */
  #entries = [];
  /** @type {number[]} Each step's place among those. */
  #places = [];
  #step = -1;
  element = h("div", { class: "timeline", role: "listbox", "aria-label": "Checkpoints", tabindex: 0 });
  #list = new VirtualList(this.element, ROW, (at) => this.#entry(at));

  /** @param {(step: number) => void} choose */
  constructor(choose) {
    this.choose = choose;
  }

  /** @param {Row[]} rows @param {Decision[]} decisions @param {Place[]} origins @param {Place[]} forks */
  update(rows, decisions, origins, forks) {
    this.#rows = rows;
    this.#trunk = trunkOf(rows);
    this.#branches = new Map(origins.map(({ thread, step }) => [step, `forked from ${thread}`]));
    for (const [step, here] of Map.groupBy(forks, (fork) => fork.step)) {
      this.#branches.set(step, here.length > 1 ? plural(here.length, "fork") : `fork ${here[0].thread}`);
    }
    const byStep = Map.groupBy(decisions, ({ step }) => step);
    this.#entries = [];
    for (let step = -1; step < rows.length; step++) {
      const here = byStep.get(step) ?? [];
      if (step >= 0) this.#places[step] = this.#entries.push({ step, decision: here.find((one) => one.is_step) }) - 1;
      for (const decision of here) if (!decision.is_step) this.#entries.push({ step, decision });
    }
    this.#list.resize(this.#entries.length);
    this.#list.draw();
  }

  /** @param {number} step */
  select(step) {
    if (step === this.#step) return;
    this.#step = step;
    this.element.setAttribute("aria-activedescendant", `step-${step}`);
    this.#list.reveal(step === this.#rows.length - 1 ? this.#entries.length - 1 : this.#places[step]);
    this.#list.draw();
  }

  /** @param {number} at */
  #entry(at) {
    const { step, decision } = this.#entries[at];
    if (!decision || decision.is_step) return this.#row(step, decision);
    const [main, side] = LANES;
    const isLast = at === this.#entries.length - 1;
    const aside = this.#trunk[step + 1] === 0 && parentOf(this.#rows, step + 1) === step;
    const title = titleOf(decision) + (decision.value?.kind === "boolean" ? `: ${decision.value.text}` : "");
    return h(
      "div",
      { class: `row decision ${toneOf(decision)}`, role: "option", title: decision.reason, onmousedown: () => this.choose(step) },
      svg(
        "svg",
        { width: 38, height: ROW, "aria-hidden": "true" },
        svg("path", { d: `M${main} 0V${isLast ? MID : ROW}` }),
        aside && svg("path", { class: "aside", d: `M${side} 0V${ROW}` }),
        svg("path", { class: "mark", d: `M${aside ? side : main} ${MID - 5}l5 5-5 5-5-5z` }),
      ),
      h("span", { class: "title", title }, title),
      h("small", {}, ...who(decision), h("span", {}, clock(decision.time))),
    );
  }

  /** @param {number} step @param {Decision} [decision] */
  #row(step, decision) {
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
        row.abandoned && h("bdi", {}, `abandoned ${nodes(row.abandoned)}`),
        ...who(decision),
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
      line("", `M${main} ${step === 0 ? MID : 0}V${this.#places[step] === this.#entries.length - 1 ? MID : ROW}`),
      continues(step) && line("aside", `M${side} 0V${MID}`),
      continues(step + 1) && line("aside", aside(step) ? `M${side} ${MID}V${ROW}` : `${branch}V${ROW}`),
      this.#branches.has(step) && line("fork", aside(step) ? `M${side} ${MID}v${ROW - 6 - MID}` : branch),
      this.#branches.has(step) && svg("circle", { class: "fork", cx: side, cy: ROW - 8, r: 2.5 }),
      svg("circle", { cx: aside(step) ? side : main, cy: MID, r: 4.5 }),
    );
  }
}
