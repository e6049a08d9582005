/** @import { Listed, Listing } from "./types" */
import { get } from "./api.js";
import { button, changeDetector, fill, h, named } from "./dom.js";
import { ago, number, pager, plural, waitsFor } from "./format.js";
import { linkTo } from "./route.js";
import { poll } from "./work.js";

const FILTERS = ["all", "approval", "running", "interrupted", "failed", "cancelled", "done"];

/** @param {Listed} thread */
const asks = (thread) => !!thread.waiting?.some((wait) => wait.kind === "interrupt");

/** The list of threads, with its search and filters. */
export class ThreadList {
  #query = { search: "", filter: "all", offset: 0 };
  #current = "";
  /** @type {Listing | undefined} */
  #listing;
  #changed = changeDetector();
  #filters = h("div", { class: "filters", role: "group", "aria-label": "Filter by status" });
  #list = h("nav", { class: "threads", "aria-label": "Threads" });
  #pager = h("div");
  #refresh = poll(
    () => this.#load(),
    () => 2000,
  );
  /** @type {HTMLInputElement} */
  search = h("input", {
    type: "search",
    placeholder: "Search threads",
    "aria-label": "Search threads",
    oninput: () => this.#ask({ search: this.search.value }),
  });
  element = h("div", "finder", h("div", "search", this.search, h("kbd", {}, "/")), this.#filters, this.#list, this.#pager);

  /** @param {(first: string | undefined) => void} loaded */
  constructor(loaded) {
    this.loaded = loaded;
    this.element.addEventListener("keydown", (event) => this.#moveFocus(event));
  }

  /** @param {string} thread */
  mark(thread) {
    this.#current = thread;
    this.#draw();
  }

  /** Opens the thread so many places from the current one. @param {number} by */
  move(by) {
    const threads = this.#listing?.threads ?? [];
    const next = threads[threads.findIndex(({ thread }) => thread === this.#current) + by];
    if (next) location.hash = linkTo(next.thread);
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const stops = [this.search, ...this.#list.querySelectorAll("a")];
    const at = stops.findIndex((stop) => stop === event.target);
    if (event.key === "Enter" && at === 0) this.#refresh().then(() => this.#list.querySelector("a")?.click());
    if (event.key === "Escape") this.search.blur();
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }

  /** @param {{search?: string, filter?: string, offset?: number}} change */
  #ask(change) {
    this.#query = { ...this.#query, offset: 0, ...change };
    this.#list.scrollTop = 0;
    this.#refresh();
  }

  async #load() {
    this.#listing = await get("threads", this.#query);
    this.#draw();
    this.loaded(this.#listing.threads[0]?.thread);
  }

  #draw() {
    const listing = this.#listing;
    if (
      !listing ||
      !this.#changed([listing, this.#query, this.#current, listing.threads.map((thread) => ago(thread.last_activity))])
    )
      return;
    const offered = FILTERS.filter((filter) => listing.counts[filter] || filter === this.#query.filter);
    fill(this.#filters, ...offered.map((filter) => this.#filter(filter, listing.counts[filter] ?? 0)));
    const group = (/** @type {string} */ title, /** @type {Listed[]} */ threads) =>
      threads.length ? [h("h2", "label", title), ...threads.map((thread) => this.#item(thread))] : [];
    const others = listing.threads.filter((thread) => !asks(thread));
    fill(
      this.#list,
      ...group("Waiting for an answer", listing.threads.filter(asks)),
      ...group("Recent", others),
      !listing.total && h("p", "empty", "No threads found."),
      !!listing.unreadable && h("p", "problem", `${plural(listing.unreadable, "thread")} cannot be read; run replay verify.`),
    );
    const pages = pager(listing, (offset) => this.#ask({ offset }));
    fill(this.#pager, pages);
  }

  /** @param {string} filter @param {number} count */
  #filter(filter, count) {
    const chip = button(filter, () => this.#ask({ filter }), { "aria-pressed": String(filter === this.#query.filter) });
    chip.append(" ", h("b", {}, number(count)));
    return chip;
  }

  /** @param {Listed} listed */
  #item(listed) {
    const { thread, graph, status, step, last_activity: time, waiting = [] } = listed;
    return h(
      "a",
      {
        href: linkTo(thread),
        class: status,
        title: thread,
        "data-key": thread,
        "aria-current": thread === this.#current && "page",
      },
      h("i", "dot"),
      named(thread),
      h("time", { datetime: time }, ago(time)),
      h("small", {}, [graph, status, step >= 0 && `step ${number(step)}`].filter(Boolean).join(" · ")),
      ...waiting.slice(0, 2).map((wait) => h("small", "waits", waitsFor(wait))),
    );
  }
}
