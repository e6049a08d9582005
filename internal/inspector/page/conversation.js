/** @import { Message, Piece, Thread, ToolCall } from "./types" */
import { get, live } from "./api.js";
import { button, fill, h, named } from "./dom.js";
import { number, plural } from "./format.js";
import { argumentsOf, prose } from "./plain.js";
import { showAll } from "./value.js";
import { report } from "./work.js";

const MORE = 200;
const ROLES = new Map(Object.entries({ human: "user", ai: "assistant" }));

/** @param {Message} message */
const content = ({ text, cut, parts = [] }) => [text && prose(text, cut), ...parts.map((type) => h("span", "pill", type))];

/** @param {ToolCall} call */
function callBlock(call) {
  const { name, result } = call;
  const outcome = !result ? "No result yet" : result.error ? "Error" : "Result";
  return h(
    "div",
    result?.error ? "call failed" : "call",
    h("header", {}, h("span", "label", "Calls"), " ", named(name)),
    argumentsOf(call),
    h("div", "result", h("div", "label", outcome), result && h("div", { class: "long", tabindex: 0 }, ...content(result))),
  );
}

/** @param {Message} message */
function block(message) {
  const { name, calls = [] } = message;
  const role = ROLES.get(message.role) ?? message.role;
  const heading = h("h3", {}, h("span", "label", role), name && " ", name && named(name));
  return h("article", { class: "message", "data-role": role }, heading, ...content(message), ...calls.map(callBlock));
}

/** A thread's messages at a step, and at the newest step those that a model is still writing. */
export class Conversation {
  #at = { key: "", field: "", step: -1, more: 0 };
  #isLast = false;
  /** @type {Map<string, Piece>} By task. */
  #drafts = new Map();
  /** @type {AbortController | undefined} */
  #listening;
  #stored = h("div");
  #live = h("div", "writing");
  #log = h("div", { class: "messages", role: "log", "aria-label": "Conversation", tabindex: 0 }, this.#stored, this.#live);
  #spent = h("footer");
  element = h("section", "conversation", this.#log, this.#spent);

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  /** @param {string} fold @param {number} step @param {string} field @param {boolean} isLast */
  async show(fold, step, field, isLast) {
    const key = `${fold}/${step}`;
    if (key !== this.#at.key) await this.#load({ ...this.#at, key, step, field });
    this.#isLast = isLast;
    this.#drawDrafts();
  }

  /** @param {{key: string, field: string, step: number, more: number}} at */
  async #load(at) {
    const { id } = this;
    const { messages, earlier } = await get("messages", { id, step: at.step, more: at.more });
    this.#at = at;
    const cut = messages.some((message) => message.cut || message.calls?.some((call) => call.args.cut || call.result?.cut));
    const showEarlier = () => this.#load({ ...at, more: at.more + MORE }).catch(report);
    this.#followingEnd(() =>
      fill(
        this.#stored,
        earlier > 0 && button(`Show earlier messages (${number(earlier)})`, showEarlier, { class: "quiet" }),
        ...messages.map(block),
        !messages.length && h("p", "empty", "No messages yet."),
        cut && h("small", {}, "A long message is cut. ", showAll(at.field, { id, step: at.step, field: at.field })),
      ),
    );
  }

  /** Listens only while the thread runs and is in view, since a browser has few connections. @param {Thread} thread */
  update({ status, tokens: { input, output } }) {
    const spent = input + output > 0 && `${plural(input + output, "token")} spent: ${number(input)} in, ${number(output)} out`;
    if (this.#spent.textContent !== (spent || "")) fill(this.#spent, spent);
    if (status !== "running" || document.hidden || !this.#at.key) this.close();
    else if (!this.#listening) this.#listen((this.#listening = new AbortController()));
    if (status !== "running" && status !== "done") this.#forgetDrafts();
  }

  close() {
    this.#listening?.abort();
  }

  /** @param {AbortController} listening */
  async #listen({ signal }) {
    let isFirst = true; // a new stream begins with what has been written so far
    try {
      for await (const pieces of live(this.id, signal)) {
        if (isFirst) this.#drafts.clear();
        isFirst = false;
        for (const piece of pieces) {
          const before = this.#drafts.get(piece.task);
          this.#drafts.set(piece.task, { ...piece, text: (before?.message === piece.message ? before.text : "") + piece.text });
        }
        this.#drawDrafts();
      }
    } catch {
      // The next poll listens again, and reports an outage.
    }
    this.#listening = undefined;
  }

  #forgetDrafts() {
    this.#drafts.clear();
    this.#drawDrafts();
  }

  #drawDrafts() {
    for (const [task, { step }] of this.#drafts) if (step <= this.#at.step) this.#drafts.delete(task);
    const drafts = this.#isLast ? [...this.#drafts.values()] : [];
    this.#followingEnd(() => fill(this.#live, ...drafts.map(({ text }) => block({ role: "ai", text }))));
  }

  /** Keeps the end in view, unless the reader has scrolled away from it. @param {() => unknown} change */
  #followingEnd(change) {
    const log = this.#log;
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    change();
    if (atEnd) log.scrollTop = log.scrollHeight;
  }
}
