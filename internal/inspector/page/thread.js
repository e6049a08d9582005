/** @import { Place, Row, Thread } from "./types" */
import { cancel, edit, fork, rewind } from "./actions.js";
import { get, post, Refusal } from "./api.js";
import { Attention } from "./attention.js";
import { Detail } from "./detail.js";
import { button, changeDetector, fill, h, named } from "./dom.js";
import { pill } from "./format.js";
import { remember, threadLink } from "./route.js";
import { Scrubber } from "./scrubber.js";
import { drawingOf, Stage } from "./stage.js";
import { Timeline } from "./timeline.js";
import { Verifier } from "./verify.js";
import { coalesce, poll, report } from "./work.js";

/** One thread: it follows the log, and keeps every pane at the chosen step. */
export class ThreadView {
  /** @type {Thread | undefined} */
  #thread;
  /** @type {Row[]} */
  #rows = [];
  /** @type {Place[]} */
  #forks = [];
  /** @type {number | undefined} Unset while it follows the newest step. */
  #pinned;
  #closing = new AbortController();
  #changed = changeDetector();
  #barChanged = changeDetector();
  #bar = h("header", "bar");
  #attention = new Attention();
  #timeline = new Timeline((step) => this.choose(step));
  #scrubber = new Scrubber((step) => this.choose(step));
  #stage;
  #detail;
  #verifier;
  #panes;
  #showDetail = coalesce(() => this.#loadDetail());
  element = h("main", "thread", h("p", "empty", "Folding the log…"));

  /** @param {string} id @param {number | undefined} step @param {boolean} writable */
  constructor(id, step, writable) {
    this.id = id;
    this.writable = writable;
    this.#pinned = step;
    this.#stage = new Stage(id, (step) => this.choose(step));
    this.#detail = new Detail(id);
    this.#verifier = new Verifier(id);
    this.#panes = h("div", "panes", this.#timeline.element, this.#stage.element, this.#scrubber.element, this.#detail.element);
    const pause = () => (this.#thread?.status === "running" ? 300 : 1500);
    poll(() => this.#load().catch((error) => this.#fail(error)), pause, this.#closing.signal);
  }

  close() {
    this.#closing.abort();
  }

  get step() {
    return Math.min(this.#pinned ?? Infinity, this.#rows.length - 1);
  }

  /** Goes to a step. The newest, or any beyond it, follows the run. @param {number} step */
  choose(step) {
    this.#pinned = step >= this.#rows.length - 1 && (this.#thread || step === Infinity) ? undefined : Math.max(0, step);
    if (!this.#closing.signal.aborted) remember(this.id, this.#pinned);
    this.#showStep();
  }

  /** A subgraph's thread is driven through its owner. */
  get #editable() {
    return this.writable && !this.#thread?.owner && !this.#thread?.damage;
  }

  async #load() {
    const thread = await get("thread", { id: this.id, fold: this.#thread?.fold ?? "", from: this.#rows.length });
    if (this.#closing.signal.aborted) return;
    if (!this.#thread) {
      fill(this.element, this.#bar, this.#attention.element, this.#panes);
      this.#loadForks().catch(report);
    }
    this.#thread = thread;
    if (!this.#changed([thread.fold, thread.head, thread.progress, thread.waiting])) return;
    this.#rows = this.#rows.slice(0, thread.from).concat(thread.rows);
    this.#drawBar(thread);
    this.#verifier.update(thread);
    this.#attention.update(thread, this.#editable);
    this.#timeline.update(this.#rows, thread.origins, this.#forks);
    this.#scrubber.update(this.#rows);
    this.#showStep();
  }

  /** @param {unknown} error */
  #fail(error) {
    if (!(error instanceof Refusal) || (this.#thread && error.status !== 404)) throw error;
    this.#thread = undefined;
    this.#changed(null);
    fill(this.element, h("p", "empty", error.message));
  }

  async #loadForks() {
    const { forks, partial } = await get("forks", { id: this.id });
    this.#forks = forks;
    this.#timeline.element.title = partial ? "Forks that have been idle for long may not be shown." : "";
    this.#timeline.update(this.#rows, this.#thread?.origins ?? [], forks);
    if (forks.length) this.#showDetail();
  }

  /** @param {Thread} thread */
  #drawBar({ status, owner, origins }) {
    const origin = origins.at(-1);
    if (!this.#barChanged([status, owner, origin, this.#editable, !this.#rows.length])) return;
    const stopped = this.#editable && status !== "running";
    const resume = () => post("resume", { thread: this.id }).then(() => this.choose(Infinity), report);
    fill(
      this.#bar,
      h("h1", { title: this.id }, named(this.id)),
      pill(status),
      owner && h("span", "kin", "subgraph of ", threadLink(owner)),
      origin && !owner && h("span", "kin", "fork of ", threadLink(origin.thread, origin.step)),
      h("span", "grow"),
      this.#verifier.element,
      stopped && this.#rows.length > 0 && button("Edit state", () => this.#edit().catch(report)),
      stopped && status !== "done" && button("Resume", resume),
      this.#editable && !stopped && button("Cancel run", () => cancel(this.id)),
    );
  }

  async #edit() {
    const step = this.#rows.length - 1;
    edit(this.id, step, await drawingOf(this.id, this.#thread?.version ?? ""), () => this.choose(Infinity));
  }

  #showStep() {
    if (!this.#thread) return;
    const { step } = this;
    this.#timeline.select(step);
    this.#scrubber.select(step);
    this.#stage.light(this.#rows, step, step === this.#rows.length - 1 ? this.#thread.progress : []);
    this.#showDetail();
  }

  async #loadDetail() {
    const { id, step } = this;
    if (!this.#thread) return;
    const { fold, origins, progress, status, version } = this.#thread;
    if (step < 0) return version && this.#stage.draw(version);
    const last = step === this.#rows.length - 1;
    const actions = [
      this.#editable &&
        !last &&
        status !== "running" &&
        button("Rewind here", () => rewind(id, step, () => this.choose(Infinity))),
      this.#editable && button("Fork here", () => fork(id, step)),
    ];
    const choice = { step, row: this.#rows[step], fold, open: last && progress.length > 0, origins, forks: this.#forks, actions };
    await this.#stage.draw(await this.#detail.show(choice));
  }
}
