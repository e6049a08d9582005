/** @import { Listed, Listing } from "./types" */
import { cancel, resume, signal, startRun } from "./actions.js";
import { get, Refusal } from "./api.js";
import { button, changeDetector, fill, h, named } from "./dom.js";
import { Filters } from "./filters.js";
import { ago, number, pager, pill, plural, waitsFor } from "./format.js";
import { currentFilters, currentRoute, linkTo } from "./route.js";
import { poll, report } from "./work.js";

/** @type {Listing} */
const NOTHING = { threads: [], total: 0, offset: 0, page: 1, counts: {} };

/** @param {Listed} thread */
const asks = (thread) => !!thread.waiting?.some((wait) => wait.kind === "interrupt");

/** The list of threads: a table with a selection, or beside an open thread a column. */
export class ThreadList {
  #offset = 0;
  #listing = NOTHING;
  #problem = "Looking…";
  /** @type {Set<string>} Only of the threads that are shown. */
  #selected = new Set();
  #changed = changeDetector();
  #filtersChanged = changeDetector();
  #filters = new Filters(() => this.follow());
  #tools = h("div", "tools line");
  #list = h("nav", { class: "threads", "aria-label": "Threads" });
  #pager = h("div");
  #refresh = poll(
    () => this.#load(),
    // On a large store, an open list keeps the server busy for at most a tenth of the time.
    (took) => Math.max(2000, 9 * took),
  );
  search = this.#filters.search;
  element = h("aside", {}, this.#filters.element, this.#tools, this.#list, this.#pager);

  /** @param {boolean} writable @param {(thread: string) => unknown} foundOne */
  constructor(writable, foundOne) {
    this.writable = writable;
    this.foundOne = foundOne;
    this.element.addEventListener("keydown", (event) => this.#moveFocus(event));
  }

  /** Takes the filters and the open thread from the address. */
  follow() {
    if (this.#filtersChanged(currentFilters())) this.#turn(0);
    else this.#refresh();
    this.#draw();
  }

  /** Opens the thread so many places from the current one. @param {number} by */
  move(by) {
    const { threads } = this.#listing;
    const next = threads[threads.findIndex(({ thread }) => thread === currentRoute().thread) + by];
    if (next) location.hash = linkTo(next.thread);
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const stops = [this.search, ...this.#list.querySelectorAll("a")];
    const at = stops.findIndex((stop) => stop === event.target);
    if (event.key === "Enter" && at === 0) this.#refresh().then(() => this.#list.querySelector("a")?.click());
    if (event.key === "Escape") this.search.blur();
    if (at < 0 || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
    event.preventDefault();
    stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }

  /** @param {number} offset */
  #turn(offset) {
    this.#offset = offset;
    this.#selected.clear();
    this.#list.scrollTop = 0;
    this.#refresh();
  }

  async #load() {
    if (document.body.dataset.view === "inbox") return;
    try {
      [this.#listing, this.#problem] = [await get("threads", { ...currentFilters(), offset: this.#offset }), ""];
    } catch (error) {
      if (!(error instanceof Refusal) || error.status !== 400) throw error;
      [this.#listing, this.#problem] = [NOTHING, error.message];
    }
    const shown = this.#listing.threads.map(({ thread }) => thread);
    this.#selected = new Set(shown.filter((thread) => this.#selected.has(thread)));
    this.#draw();
    if (this.#listing.total === 1) this.foundOne(shown[0]);
  }

  #draw() {
    const listing = this.#listing;
    const { threads, total, unreadable } = listing;
    const ages = threads.map((thread) => ago(thread.last_activity));
    if (!this.#changed([listing, this.#problem, linkTo(""), currentRoute().thread, ages, [...this.#selected]])) return;
    this.#filters.draw(listing);
    if (this.writable) this.#drawTools();
    const group = (/** @type {string} */ title, /** @type {Listed[]} */ some) =>
      some.length ? [h("h2", "label", title), ...some.map((thread) => this.#item(thread))] : [];
    const others = threads.filter((thread) => !asks(thread));
    fill(
      this.#list,
      ...group("Waiting for an answer", threads.filter(asks)),
      ...group("Recent", others),
      !total && h("p", "empty", this.#problem || "No threads found."),
      !!unreadable && h("p", "problem", `${plural(unreadable, "thread")} cannot be read; run replay verify.`),
    );
    const pages = pager(listing, (offset) => this.#turn(offset));
    fill(this.#pager, pages);
  }

  /** @param {string} label @param {string[]} threads */
  #checkbox(label, threads) {
    const checked = threads.length > 0 && threads.every((thread) => this.#selected.has(thread));
    const onchange = () => {
      for (const thread of threads) this.#selected[checked ? "delete" : "add"](thread);
      this.#draw();
    };
    return h("input", { type: "checkbox", "aria-label": label, "data-key": label, checked, onchange });
  }

  #drawTools() {
    const all = this.#listing.threads.map(({ thread }) => thread);
    const chosen = this.#listing.threads.filter(({ thread }) => this.#selected.has(thread));
    const ids = chosen.map(({ thread }) => thread);
    const waits = chosen.flatMap(({ waiting = [] }) => waiting);
    const disabled = !ids.length;
    fill(
      this.#tools,
      this.#checkbox("Select all on this page", all),
      h("span", "muted", `${number(ids.length)} selected`),
      button("Resume", () => resume(ids), { disabled }),
      button("Signal", () => signal(ids, waits), { disabled }),
      button("Cancel runs", () => cancel(ids), { disabled }),
      h("span", "grow"),
      button("Start a run", () => startRun().catch(report), { class: "primary" }),
    );
  }

  /** @param {Listed} listed */
  #item(listed) {
    const { thread, graph, status, step, last_activity: time, waiting = [], no_worker: queue } = listed;
    const waits = waiting.slice(0, 2).map(waitsFor).join("; ") || (status === "interrupted" ? "needs a resume" : "");
    const link = h(
      "a",
      { href: linkTo(thread), title: thread, "data-key": thread, "aria-current": thread === currentRoute().thread && "page" },
      h("i", "dot"),
      named(thread),
      pill(status),
      h("small", "where", [graph, step >= 0 && `step ${number(step)}`].filter(Boolean).join(" · ")),
      h(
        "small",
        "waits",
        queue && h("b", { class: "pill failed", title: `No worker takes the tasks of ${queue}` }, "no worker"),
        waits,
      ),
      status !== "damaged" && h("time", { datetime: time }, ago(time)),
    );
    return h("div", `listed ${status}`, this.writable && this.#checkbox(`Select ${thread}`, [thread]), link);
  }
}
