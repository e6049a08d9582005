/** @import { Listing } from "./types" */
import { button, changeDetector, fill, h, option } from "./dom.js";
import { number } from "./format.js";
import { currentFilters, linkWith } from "./route.js";

const STATUSES = ["running", "interrupted", "failed", "cancelled", "done", "damaged"];

/** The controls of the list's filters, whose values live in the address. */
export class Filters {
  #changed = changeDetector();
  #statuses = h("div", { class: "chips", role: "group", "aria-label": "Filter by status" });
  #conditions = h("div", "chips");
  /** @type {HTMLSelectElement} */
  #graph = h("select", { "aria-label": "Graph", onchange: () => this.#set({ graph: this.#graph.value }) });
  /** @type {HTMLSelectElement} */
  #waits = h("select", { "aria-label": "Waits for", onchange: () => this.#set({ waits: this.#waits.value }) });
  #where = h("input", { "aria-label": "State field", placeholder: "Filter by state: amount > 5000", enterkeyhint: "search" });
  /** @type {HTMLInputElement} */
  search = h("input", {
    type: "search",
    placeholder: "Search threads",
    "aria-label": "Search threads",
    oninput: () => this.#set({ search: this.search.value }),
  });
  element = h(
    "div",
    "filters",
    h("div", "search", this.search, h("kbd", {}, "/")),
    this.#graph,
    this.#waits,
    h("form", { onsubmit: (/** @type {Event} */ event) => this.#addCondition(event) }, this.#where),
    this.#statuses,
    this.#conditions,
  );

  /** @param {() => unknown} changed */
  constructor(changed) {
    this.changed = changed;
  }

  /** @param {Record<string, string | string[]>} changes */
  #set(changes) {
    history.replaceState(null, "", linkWith(changes));
    this.changed();
  }

  /** @param {Event} event */
  #addCondition(event) {
    event.preventDefault();
    this.#set({ where: [...new Set([...currentFilters().where, this.#where.value.trim()])] });
    this.#where.value = "";
  }

  /** @param {Pick<Listing, "counts" | "graphs" | "waits">} listing */
  draw({ counts, graphs = [], waits = [] }) {
    const now = currentFilters();
    if (this.search.value !== now.search) this.search.value = now.search;
    const chip = (/** @type {string} */ status) => {
      const made = button(status || "all", () => this.#set({ status }), { "aria-pressed": String(status === now.status) });
      made.append(" ", h("b", {}, number(counts[status || "all"] ?? 0)));
      return made;
    };
    fill(this.#statuses, chip(""), ...STATUSES.filter((status) => counts[status] || status === now.status).map(chip));
    if (!this.#changed([now, graphs, waits])) return; // an open menu would close
    const offer = (/** @type {string[]} */ names, /** @type {string} */ chosen) =>
      [...new Set([...names, chosen])].filter(Boolean);
    fill(this.#graph, option("", "Any graph"), ...offer(graphs, now.graph).map((name) => option(name))).value = now.graph;
    const waitOption = (/** @type {string} */ wait) => option(wait, `Waits for ${wait === "interrupt" ? "an answer" : wait}`);
    fill(this.#waits, option("", "Waiting or not"), ...offer(waits, now.waits).map(waitOption)).value = now.waits;
    const condition = (/** @type {string} */ text) => {
      const remove = () => this.#set({ where: now.where.filter((other) => other !== text) });
      return button(`${text} ✕`, remove, { class: "condition", "aria-label": `Remove ${text}` });
    };
    fill(this.#conditions, ...now.where.map(condition));
  }
}
