import { actor, get } from "./api.js";
import { button, fill, h } from "./dom.js";
import { number, pager } from "./format.js";
import { Cards } from "./question.js";
import { poll } from "./work.js";

// Listing folds every thread that waits for an answer, so it is done seldom.
const PAUSE_MS = 60_000;

/** What is open to this person, also of threads that they do not see. */
export class Inbox {
  #offset = 0;
  #closing = new AbortController();
  #cards = new Cards();
  #count = h("p", { class: "muted grow", role: "status" }, "Looking…");
  #pager = h("div");
  #refresh = poll(
    () => this.#load(),
    () => PAUSE_MS,
    this.#closing.signal,
  );
  #heading = h("header", "line", h("h1", {}, "Inbox"), this.#count, button("Refresh", this.#refresh));
  element = h("main", "inbox", h("div", {}, this.#heading, this.#cards.element, this.#pager));

  close() {
    this.#closing.abort();
  }

  async #load() {
    const page = await get("approvals", { offset: this.#offset, actor: actor.get() });
    this.#cards.update(page.questions, true);
    fill(this.#count, page.total ? `${number(page.total)} waiting for you` : "Nothing is waiting for you.");
    const turn = (/** @type {number} */ offset) => {
      this.#offset = offset;
      this.#cards.clear();
      this.#refresh().then(() => this.#heading.scrollIntoView());
    };
    fill(this.#pager, pager(page, turn));
  }
}
