/** @import { Decision, Row, Thread } from "./types" */
import { changeDetector, fill, h, named } from "./dom.js";
import { date, plural, waitsFor } from "./format.js";
import { Cards } from "./question.js";
import { failureText } from "./value.js";

/** What a thread needs from a person: its questions, its failure, and what it waits for. */
export class Attention {
  #changed = changeDetector();
  #notes = h("div");
  #cards;

  /** @param {string} id */
  constructor(id) {
    this.#cards = new Cards(id);
    this.element = h("section", { class: "attention", "aria-label": "Needs attention" }, this.#cards.element, this.#notes);
  }

  /** @param {Thread} thread @param {Row | undefined} last @param {Decision[]} decisions @param {boolean} writable */
  update({ status, questions, asked, error, warnings, waiting, queued }, last, decisions, writable) {
    this.#cards.update(questions, writable, decisions);
    const waits = waiting.filter(({ kind }) => kind !== "interrupt");
    const paused = status === "interrupted" && !asked && (last?.source === "update" ? "The edit is saved." : "It is paused.");
    if (!this.#changed([asked, paused, error, warnings, waits, queued])) return;
    fill(
      this.#notes,
      asked > questions.length &&
        h("p", "callout interrupted", `${plural(asked - questions.length, "more question")} will follow these.`),
      paused &&
        h(
          "p",
          "callout interrupted",
          h("b", {}, `${paused} The thread needs a resume:`),
          " until then nothing runs, and nobody is asked.",
        ),
      error && h("div", "callout failed", h("h2", {}, error.node ? named(error.node) : "The run", " failed"), failureText(error)),
      ...waits.map((wait) => h("p", "callout running", waitsFor(wait), h("small", {}, ` since ${date(wait.since)}`))),
      !!queued && h("p", "callout running", `${plural(queued, "run")} queued`),
      ...warnings.map((warning) => h("p", "callout cancelled", warning)),
    );
  }
}
