/** @import { Question, Thread } from "./types" */
import { post } from "./api.js";
import { approvalForm, approvers } from "./approval.js";
import { submitting } from "./dialog.js";
import { changeDetector, fill, h, named } from "./dom.js";
import { date, plural, waitsFor } from "./format.js";
import { failureText, inline, showAll } from "./value.js";

/** @param {string} thread @param {string} interrupt */
function answerForm(thread, interrupt) {
  const value = h("textarea", {
    rows: 1,
    required: true,
    spellcheck: "false",
    "aria-label": "Answer",
    placeholder: 'Any JSON: "text", 42, {"ok": true}',
  });
  const form = h("form");
  const problem = submitting(form, (by) => post("answer", { thread, interrupt, value: by?.dataset.answer ?? value.value }));
  const quick = (/** @type {string} */ answer) =>
    h("button", { formnovalidate: true, "data-answer": answer }, "Answer ", h("code", {}, answer));
  return fill(
    form,
    value,
    h("div", "line", h("button", "primary", "Send answer"), h("span", "grow"), quick("true"), quick("false")),
    problem,
  );
}

/** @param {string} thread @param {Question} question @param {boolean} writable */
function questionCard(thread, { id, node, value, expires, default: fallback, approval }, writable) {
  const send = (/** @type {object} */ answer) => post("answer", { thread, interrupt: id, ...answer });
  const otherwise = approval ? ["is not approved"] : ["takes ", h("code", {}, fallback?.json ?? "null")];
  return h(
    "article",
    { class: "callout question interrupted", "data-interrupt": id },
    h(
      "div",
      {},
      h("h2", {}, named(node), " asks ", value.cut && showAll(`the question of ${node}`, { id: thread, interrupt: id })),
      inline(value),
      approval && approvers(approval),
      expires && h("small", {}, `Without an answer by ${date(expires)}, it `, ...otherwise),
    ),
    writable && (approval ? approvalForm(approval, send) : answerForm(thread, id)),
  );
}

/** What a thread needs from a person: its questions, its failure, and what it waits for. */
export class Attention {
  /** @type {Map<string, HTMLElement>} */
  #cards = new Map();
  #changed = changeDetector();
  #questions = h("div");
  #notes = h("div");
  element = h("section", { class: "attention", "aria-label": "Needs attention" }, this.#questions, this.#notes);

  /** @param {Thread} thread @param {boolean} writable */
  update({ thread, questions, asked, error, damage, warnings, waiting, queued }, writable) {
    for (const [id, card] of this.#cards) {
      if (questions.some((question) => question.id === id)) continue;
      card.remove();
      this.#cards.delete(id);
    }
    // A card that stays is left alone, with whatever has been typed into it.
    for (const question of questions.filter(({ id }) => !this.#cards.has(id))) {
      this.#cards.set(question.id, this.#questions.appendChild(questionCard(thread, question, writable)));
    }
    for (const { id, approval } of questions) {
      if (approval) this.#cards.get(id)?.querySelector(".approvers")?.replaceWith(approvers(approval));
    }
    const waits = waiting.filter(({ kind }) => kind !== "interrupt");
    if (!this.#changed([asked, error, damage, warnings, waits, queued])) return;
    fill(
      this.#notes,
      asked > questions.length &&
        h("p", "callout interrupted", `${plural(asked - questions.length, "more question")} will follow these.`),
      damage && h("div", "callout failed", h("h2", {}, "The log is damaged, and is shown up to the fault"), damage),
      error && h("div", "callout failed", h("h2", {}, error.node ? named(error.node) : "The run", " failed"), failureText(error)),
      ...waits.map((wait) => h("p", "callout running", waitsFor(wait), h("small", {}, ` since ${date(wait.since)}`))),
      !!queued && h("p", "callout running", `${plural(queued, "run")} queued`),
      ...warnings.map((warning) => h("p", "callout cancelled", warning)),
    );
  }
}
