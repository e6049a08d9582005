/** @import { Approval, Decision, Plain, Question } from "./types" */
/** @import { Child } from "./dom.js" */
import { post, Refusal } from "./api.js";
import { labelled, submitting } from "./dialog.js";
import { button, fill, h, named } from "./dom.js";
import { forget, kept } from "./drafts.js";
import { formPart } from "./form.js";
import { ago, deadline, plural, words } from "./format.js";
import { argumentsOf, plain, prose } from "./plain.js";
import { threadLink } from "./route.js";
import { showAll } from "./value.js";
import { messageOf } from "./work.js";

// When cards come and go, another button may slide under the pointer. None takes a press for this long.
const HOLD_MS = 700;

/** @typedef {{value: string, reason: string, approved?: boolean}} Answer */
/** @typedef {(answer: Answer) => Promise<unknown>} Send */

/** @param {string[]} names */
const list = (names) => names.flatMap((name, i) => [i > 0 && ", ", named(name)]);

/** Who may answer, and who has. @param {Approval} approval */
function approvers({ group, not, need, given, by, signed }) {
  return [
    `It needs ${plural(need, signed ? "signed approval" : "approval")}`,
    ...(group ? [" from ", named(group)] : []),
    ...(not.length ? [", not from ", ...list(not)] : []),
    ...(by.length ? [". Approved so far by ", ...list(by)] : [given > 0 && `, and has ${given}`]),
    ".",
  ];
}

/** @param {string} answer @param {string} label @param {string} [kind] */
const answerButton = (answer, label, kind) => h("button", { class: kind, "data-answer": answer, onclick: onlyOnce }, label);

/** The second click of a double click is meant for the question that the first has answered. @param {MouseEvent} event */
const onlyOnce = (event) => event.detail > 1 && event.preventDefault();

/** @param {Question} question */
const noteFor = ({ id }) =>
  kept(`${id}/note`, h("textarea", { rows: 1, dir: "auto", placeholder: "Optional; it is kept in the log" }));

/** For an approval, or a tool's call. @param {Question} question @param {Send} send */
function verdictForm(question, send) {
  const { id, approval, calls = [] } = question;
  if (approval?.signed)
    return h("p", "muted", "Only your own key can sign an answer: use ", h("code", {}, "engine resume --sign"), ".");
  const data = approval?.form && formPart({ ...approval.form, required: true }, `${id}/data`);
  const note = noteFor(question);
  /** @param {boolean} approved */
  function valueOf(approved) {
    const decision = approved ? { type: "approve" } : { type: "reject", message: note.value };
    if (!approval) return JSON.stringify({ decisions: calls.map(() => decision) });
    const given = approved && data?.read();
    return given ? `{"approved": true, "data": ${given}}` : String(approved);
  }
  // Enter in a field would press the first button, and so approve.
  const onkeydown = (/** @type {KeyboardEvent} */ event) =>
    event.key === "Enter" && event.target instanceof HTMLInputElement && event.preventDefault();
  const form = h("form", { onkeydown });
  const problem = submitting(form, async (pressed) => {
    if (!pressed) throw new Error("Choose Approve or Decline.");
    const approved = pressed.dataset.answer === "true";
    return send({ value: valueOf(approved), reason: note.value, approved });
  });
  const buttons = h("div", "line", answerButton("true", "Approve", "approve"), answerButton("false", "Decline", "decline"));
  return fill(form, data?.element, labelled("Note", note), problem, buttons);
}

/** Names what a text would be as JSON, if it is JSON. @param {string} text */
function otherReading(text) {
  try {
    // eslint-disable-next-line no-restricted-properties -- it only checks the text, so nothing is rounded
    return typeof JSON.parse(text) === "number" ? "a number" : "JSON";
  } catch {
    return "";
  }
}

/** For any other question. Only the person knows whether 42 is text, so they choose. @param {Question} question @param {Send} send */
function answerForm(question, send) {
  const value = kept(`${question.id}/value`, h("textarea", { rows: 1, dir: "auto", placeholder: "Other than yes or no" }));
  const note = noteFor(question);
  const [asText, asJSON] = [answerButton("text", "Send as text", "primary"), answerButton("json", "", "primary")];
  function offer() {
    const reading = otherReading(value.value);
    asText.hidden = !value.value.trim();
    fill(asJSON, `Send as ${reading}`).hidden = !reading;
  }
  offer();
  const form = h("form", { oninput: offer });
  const problem = submitting(form, async (pressed) => {
    const choice = pressed?.dataset.answer;
    if (choice === "true" || choice === "false") {
      // Beside yes or no, whatever was typed is a note.
      const reason = [value.value, note.value].filter(Boolean).join("\n");
      return send({ value: choice, reason, approved: choice === "true" });
    }
    if (asText.hidden) throw new Error("Type an answer, or choose Yes or No.");
    if (!choice && !asJSON.hidden) throw new Error(`Choose ${asText.textContent} or ${asJSON.textContent}.`);
    return send({ value: choice === "json" ? value.value : JSON.stringify(value.value), reason: note.value });
  });
  const fields = h("div", "pair", labelled("Answer", value), labelled("Note", note));
  const quick = h("div", "line", answerButton("true", "Yes", "approve"), answerButton("false", "No", "decline"));
  return fill(form, fields, problem, h("div", "line sending", asText, asJSON), quick);
}

/** An object's key `question` is shown as the question, above its other keys. @param {Plain} value */
function wording(value) {
  const [first, ...rest] = value.items ?? [];
  if (first?.key !== "question") return [plain(value)];
  return [plain(first), (rest.length > 0 || value.cut) && plain({ ...value, items: rest })];
}

/** @param {Question} question @param {string} [page] The thread whose page it is on. */
function subject({ id, node, graph, thread: of, since, value, calls = [], expires, default: fallback }, page) {
  const thread = page ?? of;
  const title = calls.length ? `Allow ${calls.map(({ name }) => words(name, false)).join(", ")}?` : words(node);
  const cut = thread && [value, ...calls.map(({ args }) => args)].some((shown) => shown?.cut);
  const preset = fallback?.kind === "boolean" ? (fallback.text === "true" ? "yes" : "no") : fallback?.text;
  const otherwise = fallback ? `the answer is ${preset ?? "its default"}` : "it is not approved";
  return [
    h("h2", { dir: "auto" }, title),
    graph && h("small", {}, named(graph), since && ` · asked ${ago(since)}`, of && " · ", of && threadLink(of)),
    ...(value ? wording(value) : []),
    ...calls.flatMap((call) => [call.description && prose(call.description), argumentsOf(call)]),
    cut && h("p", "problem", "This is only a part of it. ", showAll(`the question of ${node}`, { id: thread, interrupt: id })),
    expires && h("small", {}, `If nobody answers by ${deadline(expires)}, ${otherwise}.`),
  ];
}

/** @param {boolean | undefined} approved */
export const verdictOf = (approved) => (approved === undefined ? "answered" : approved ? "approved" : "declined");

/** One question. Once it is closed, it says how that came about. */
class Card {
  #approvers = h("small", "approvers");
  /** @type {Answer | undefined} The one that was sent from here, and taken. */
  #mine;
  /** @type {Decision | undefined} The one that closed it. */
  #theirs;
  #refusal = "";
  touched = false;
  closed = false;
  element = h("article", { class: "callout question interrupted", oninput: () => (this.touched = true) });

  /** @param {Question} question @param {string | undefined} thread @param {boolean} writable @param {() => void} shrunk */
  constructor(question, thread, writable, shrunk) {
    this.shrunk = shrunk;
    this.question = question;
    this.thread = thread;
    const form = question.approval || question.calls ? verdictForm : answerForm;
    const asked = h("div", "asked", ...subject(question, thread), this.#approvers);
    fill(this.element, asked, writable && form(question, (answer) => this.#send(answer)));
  }

  /** Whether someone who came too late still has to read that. */
  get lost() {
    return this.closed && this.touched && !this.#mine;
  }

  /** @param {Question} question As it now stands. */
  update(question) {
    if (this.closed) return;
    this.question = question;
    if (question.approval) fill(this.#approvers, ...approvers(question.approval));
  }

  /** @param {Answer} answer */
  async #send(answer) {
    const { id, approval, thread = this.thread ?? "" } = this.question;
    const given = this.question;
    this.touched = true;
    try {
      const action = approval && !this.thread ? "approve" : "answer";
      await post(action, { thread, interrupt: id, value: answer.value, reason: answer.reason });
      [this.#mine, this.question] = [answer, given];
      forget(`${id}/`);
    } catch (error) {
      this.#refusal = messageOf(error);
      if (!this.closed && !(error instanceof Refusal && error.code === "decided")) throw error;
    }
    this.close(this.#theirs);
  }

  /** @param {Decision} [decision] */
  close(decision) {
    const hadFocus = this.element.contains(document.activeElement);
    [this.closed, this.#theirs] = [true, decision];
    const { node, calls, value, approval } = this.question;
    const verdict = verdictOf((this.#mine ?? decision)?.approved);
    /** @type {Child[]} */
    let news = [this.#refusal || "It is no longer open"];
    if (decision) news = [named(decision.actor ?? ""), ` ${verdict} it`, decision.value?.text && `: ${decision.value.text}`];
    if (this.#mine) news = [`You ${verdict} it`];
    if (this.#mine && !approval && !calls && verdict !== "answered")
      news = [`You answered ${this.#mine.approved ? "yes" : "no"}`];
    const facts = (value ?? calls?.[0].args)?.items?.filter((item) => item.text).slice(0, 2) ?? [];
    const about = [words(calls?.[0].name ?? node), value?.text, ...facts.map(({ key = "", text }) => `${words(key)} ${text}`)];
    this.element.className = `callout receipt ${this.lost && this.#refusal ? "lost" : verdict}`;
    const text = h(
      "div",
      { class: "grow", role: "status", tabindex: -1 },
      h("h2", {}, this.lost && this.#refusal && "Your answer was not recorded. ", ...news),
      h("small", { dir: "auto" }, about.filter(Boolean).join(" · ")),
    );
    fill(
      this.element,
      text,
      button("Dismiss", () => this.#dismiss(), { class: "quiet" }),
    );
    if (hadFocus) text.focus();
    this.shrunk();
  }

  #dismiss() {
    this.element.remove();
    this.shrunk();
  }
}

/** The cards of the open questions. A card that stays is left alone, with whatever has been typed into it. */
export class Cards {
  /** @type {Map<string, Card>} */
  #cards = new Map();
  #isFirst = true;
  #holding = 0;
  element = h("div", "cards");

  /** @param {string} [thread] Whose page they are on; none in the inbox. */
  constructor(thread) {
    this.thread = thread;
  }

  /** @param {Question[]} questions @param {boolean} writable @param {Decision[]} decisions */
  update(questions, writable, decisions = []) {
    // The inbox does not know why a question has left it. One that is being answered stays, and its refusal says who won.
    const stays = (/** @type {Card} */ card) => !this.thread && card.touched && !card.closed;
    const gone = [...this.#cards].filter(([id, card]) => !stays(card) && !questions.some((question) => question.id === id));
    // A thread's page has room only for the latest receipts.
    if (this.thread && gone.length) for (const old of this.element.querySelectorAll(".receipt.old")) old.remove();
    for (const [id, card] of gone) {
      const closing = decisions.findLast(({ interrupt }) => interrupt === id);
      if (closing || card.touched) card.close(closing);
      else card.element.remove();
      card.element.classList.toggle("old", !card.lost);
      this.#cards.delete(id);
    }
    let moved = gone.length > 0;
    for (const question of questions) {
      let card = this.#cards.get(question.id);
      // An approval that needs more people is asked again, for the next one.
      if (!card || (card.closed && card.question.approval?.given !== question.approval?.given)) {
        card?.element.classList.add("old");
        card = new Card(question, this.thread, writable, () => this.#hold());
        this.#cards.set(question.id, card);
        this.element.append(card.element);
        moved = true;
      }
      card.update(question);
    }
    if (moved && !this.#isFirst) this.#hold();
    this.#isFirst = false;
  }

  /** For a change of page. What was typed stays in the drafts. */
  clear() {
    this.#cards.clear();
    fill(this.element);
  }

  #hold() {
    const disable = (/** @type {boolean} */ on) =>
      this.element.querySelectorAll("[data-answer]").forEach((button) => button.toggleAttribute("disabled", on));
    disable(true);
    clearTimeout(this.#holding);
    this.#holding = setTimeout(() => disable(false), HOLD_MS);
  }
}
