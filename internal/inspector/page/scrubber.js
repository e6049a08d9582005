/** @import { Row } from "./types" */
import { button, fill, h, svg } from "./dom.js";
import { number } from "./format.js";

const SLOTS = 240;

/** A slider over all the steps, with a mark wherever a person acted or a task failed. */
export class Scrubber {
  #marks = svg("svg", { "aria-hidden": "true" });
  /** @type {HTMLInputElement} */
  #slider = h("input", { type: "range", min: 0, "aria-label": "Step", oninput: () => this.choose(this.#slider.valueAsNumber) });
  #position = h("span", "position");
  #latest = button("Latest", () => this.choose(Infinity), { title: "Follow the newest step (End)" });
  element = h(
    "div",
    "scrubber",
    button("‹", () => this.choose(this.#slider.valueAsNumber - 1), { class: "icon", "aria-label": "Previous step" }),
    button("›", () => this.choose(this.#slider.valueAsNumber + 1), { class: "icon", "aria-label": "Next step" }),
    h("div", "track", this.#marks, this.#slider),
    this.#position,
    this.#latest,
  );

  /** @param {(step: number) => void} choose */
  constructor(choose) {
    this.choose = choose;
  }

  /** @param {Row[]} rows */
  update(rows) {
    this.#slider.max = String(Math.max(0, rows.length - 1));
    /** @type {Map<number, string>} */
    const slots = new Map();
    rows.forEach(({ failures, actor }, step) => {
      const slot = Math.round((SLOTS * step) / Math.max(1, rows.length - 1));
      if (failures || !slots.get(slot)) slots.set(slot, failures ? "failures" : actor ? "person" : "");
    });
    const marks = [...slots].filter(([, kind]) => kind || rows.length < 60);
    fill(
      this.#marks,
      ...marks.map(([slot, kind]) => svg("circle", { class: kind, cx: `${(100 * slot) / SLOTS}%`, cy: 3, r: 2 })),
    );
  }

  /** @param {number} step */
  select(step) {
    const last = Number(this.#slider.max);
    this.#slider.valueAsNumber = step;
    this.#slider.style.setProperty("--done", `${last ? (100 * step) / last : 100}%`);
    this.#latest.ariaPressed = String(step >= last);
    fill(this.#position, step < 0 ? "no steps" : `${number(step)} / ${number(last)}`);
  }
}
