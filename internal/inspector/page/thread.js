/** @import { Decision, Place, Row, Thread } from "./types" */
import { cancel, edit, fork, resume, rewind, signal } from "./actions.js";
import { get, Refusal } from "./api.js";
import { Attention } from "./attention.js";
import { Conversation } from "./conversation.js";
import { Detail } from "./detail.js";
import { button, changeDetector, fill, h, named } from "./dom.js";
import { pill } from "./format.js";
import { remember, threadLink } from "./route.js";
import { Scrubber } from "./scrubber.js";
import { drawingOf, Stage } from "./stage.js";
import { Timeline } from "./timeline.js";
import { sealBadge, Verifier } from "./verify.js";
import { coalesce, poll, report } from "./work.js";

const SEAL_PAUSE_MS = 10_000;

/** One thread: it follows the log, and keeps every pane at the chosen step. */
export class ThreadView {
  /** @type {Thread | undefined} */
  #thread;
  /** @type {Row[]} */
  #rows = [];
  /** @type {Decision[]} */
  #decisions = [];
  /** @type {Place[]} */
  #forks = [];
  /** @type {number | undefined} Unset while it follows the newest step. */
  #pinned;
  #closing = new AbortController();
  #changed = changeDetector();
  #barChanged = changeDetector();
  #bar = h("header", "bar");
  #seal = h("span");
  #switch = h("div", { class: "switch", role: "group", "aria-label": "Show", hidden: true });
  #timeline = new Timeline((step) => this.choose(step));
  #scrubber = new Scrubber((step) => this.choose(step));
  #attention;
  #conversation;
  #stage;
  #detail;
  #verifier;
  #panes;
  #showDetail = coalesce(() => this.#loadDetail());
  #refreshSeal = poll(
    async () => this.#thread && fill(this.#seal, sealBadge(await get("seal", { id: this.id }))),
    () => SEAL_PAUSE_MS,
    this.#closing.signal,
  );
  element = h("main", "thread", h("p", "empty", "Folding the log…"));

  /** @param {string} id @param {number | undefined} step @param {boolean} writable */
  constructor(id, step, writable) {
    this.id = id;
    this.writable = writable;
    this.#pinned = step;
    this.#attention = new Attention(id);
    this.#conversation = new Conversation(id);
    this.#stage = new Stage(id, (step) => this.choose(step));
    this.#detail = new Detail(id);
    this.#verifier = new Verifier(id);
    const panes = [this.#timeline, this.#stage, this.#conversation, this.#scrubber, this.#detail];
    this.#panes = h("div", "panes", this.#switch, ...panes.map((pane) => pane.element));
    const pause = () => (this.#thread?.status === "running" ? 300 : 1500);
    poll(() => this.#load().catch((error) => this.#fail(error)), pause, this.#closing.signal);
  }

  close() {
    this.#closing.abort();
    this.#conversation.close();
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
    const known = { fold: this.#thread?.fold ?? "", from: this.#rows.length, decided: this.#decisions.length };
    const thread = await get("thread", { id: this.id, ...known });
    if (this.#closing.signal.aborted) return;
    if (!this.#thread) {
      fill(this.element, this.#bar, this.#verifier.warning, this.#attention.element, this.#panes);
      this.#loadForks().catch(report);
    }
    this.#thread = thread;
    this.#conversation.update(thread);
    if (!this.#changed([thread.fold, thread.head, thread.progress, thread.waiting])) return;
    this.#rows = this.#rows.slice(0, thread.from).concat(thread.rows);
    this.#decisions = this.#decisions.slice(0, thread.decided).concat(thread.decisions);
    this.#drawBar(thread);
    if (this.#seal.hasChildNodes() || !known.fold) this.#refreshSeal();
    this.#verifier.update(thread);
    this.#attention.update(thread, this.#rows.at(-1), this.#decisions, this.#editable);
    this.#timeline.update(this.#rows, this.#decisions, thread.origins, this.#forks);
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
    this.#timeline.update(this.#rows, this.#decisions, this.#thread?.origins ?? [], forks);
    if (forks.length) this.#showDetail();
  }

  /** @param {Thread} thread */
  #drawBar({ status, owner, origins, waiting, asked }) {
    const origin = origins.at(-1);
    const signals = waiting.filter(({ kind }) => kind === "signal");
    if (!this.#barChanged([status, signals, !asked, owner, origin, this.#editable, !this.#rows.length])) return;
    const stopped = this.#editable && status !== "running";
    fill(
      this.#bar,
      h("h1", { title: this.id }, named(this.id)),
      pill(status),
      owner && h("span", "kin", "subgraph of ", threadLink(owner)),
      origin && !owner && h("span", "kin", "fork of ", threadLink(origin.thread, origin.step)),
      h("span", "grow"),
      this.#seal,
      this.#verifier.element,
      stopped && this.#rows.length > 0 && button("Edit state", () => this.#edit().catch(report)),
      stopped &&
        status !== "done" &&
        !(asked && status === "interrupted") &&
        button("Resume", () => resume([this.id], () => this.choose(Infinity))),
      this.writable && (status === "running" || signals.length > 0) && button("Signal", () => signal([this.id], signals)),
      this.#editable && status !== "done" && status !== "cancelled" && button("Cancel run", () => cancel([this.id])),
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
    const decisions = this.#decisions.filter((decision) => Math.max(0, decision.step) === step);
    const open = last && progress.length > 0;
    const shown = await this.#detail.show({
      step,
      row: this.#rows[step],
      fold,
      open,
      origins,
      forks: this.#forks,
      decisions,
      actions,
    });
    await this.#stage.draw(shown.version);
    if (!shown.chat) return;
    if (this.#switch.hidden) this.#showPane("Conversation");
    await this.#conversation.show(fold, step, shown.chat, last);
  }

  /** A thread that has a conversation shows that or its graph. @param {string} chosen */
  #showPane(chosen) {
    this.#panes.dataset.pane = chosen;
    const tab = (/** @type {string} */ name) =>
      button(name, () => this.#showPane(name), { "aria-pressed": String(name === chosen) });
    fill(this.#switch, tab("Conversation"), tab("Graph")).hidden = false;
  }
}
