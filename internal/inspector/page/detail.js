/** @import { Decision, Place, Row, Step, Tasks } from "./types" */
/** @import { Child } from "./dom.js" */
import { get } from "./api.js";
import { changeCard } from "./changes.js";
import { decisionList } from "./decisions.js";
import { button, changeDetector, fill, h, named } from "./dom.js";
import { date, headline, nodes, number } from "./format.js";
import { threadLink } from "./route.js";
import { taskList } from "./tasks.js";
import { inline, showAll, summary } from "./value.js";
import { coalesce } from "./work.js";

/** @param {string} title @param {number} count */
const label = (title, count) => h("h3", "label", title, " ", h("b", {}, number(count)));

/** Buttons that narrow the pane to one kind of section, for as long as the thread is open. */
function tabs() {
  const group = h("div", { class: "tabs", role: "group", "aria-label": "Sections" });
  const draw = (/** @type {string} */ chosen) => {
    group.dataset.shows = chosen;
    const tab = (/** @type {string} */ name) => button(name, () => draw(name), { "aria-pressed": String(name === chosen) });
    fill(group, ...["All", "Changes", "Tasks", "State"].map(tab));
  };
  draw("All");
  return group;
}

/** A paged list of one superstep's tasks. */
class TaskSection {
  #query = { id: "", step: -1, offset: 0 };
  #changed = changeDetector();
  #reload = coalesce(async () => this.show(await get("tasks", this.#query)));

  /** @param {string} title */
  constructor(title) {
    this.title = title;
    this.element = h("section", { "aria-label": title });
  }

  /** @param {string} id @param {number} step */
  load(id, step) {
    if (step !== this.#query.step) this.#query = { id, step, offset: 0 };
    return get("tasks", this.#query);
  }

  /** @param {Tasks | undefined} tasks */
  show(tasks) {
    const turn = (/** @type {number} */ offset) => {
      this.#query.offset = offset;
      this.#reload();
    };
    if (this.#changed(tasks ?? null))
      fill(this.element, ...(tasks?.total ? [label(this.title, tasks.total), ...taskList(tasks, turn)] : []));
  }
}

/** @typedef {{step: number, row: Row, fold: string, open: boolean, origins: Place[], forks: Place[],
 *   decisions: Decision[], actions: Child[]}} Choice */

/** All about one checkpoint: its tasks, what changed, and the state. */
export class Detail {
  /** @type {{key: string, step: Step, tasks: Tasks} | undefined} */
  #loaded;
  #heading = h("header");
  #open = new TaskSection("Open tasks");
  #tasks = new TaskSection("Tasks");
  #decisions = h("section", { "aria-label": "Decisions" });
  #changes = h("section", { "aria-label": "Changes" });
  #state = h("section", { "aria-label": "State" });
  element = h(
    "section",
    { class: "detail", "aria-label": "Checkpoint", tabindex: 0 },
    this.#heading,
    tabs(),
    this.#decisions,
    this.#changes,
    this.#tasks.element,
    this.#open.element,
    this.#state,
  );

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  /** Returns the step. @param {Choice} choice */
  async show(choice) {
    const { id } = this;
    const key = `${choice.fold}/${choice.step}`;
    const known = this.#loaded?.key === key ? this.#loaded : undefined;
    const [step, tasks, open] = await Promise.all([
      known?.step ?? get("step", { id, step: choice.step }),
      known?.tasks ?? this.#tasks.load(id, choice.step),
      choice.open ? this.#open.load(id, choice.step + 1) : undefined,
    ]);
    this.#loaded = { key, step, tasks };
    this.#open.show(open);
    this.#drawHeading(choice, step);
    if (!known) {
      this.#tasks.show(tasks);
      this.#drawValues(step);
    }
    return step;
  }

  #headingChanged = changeDetector();

  /** @param {Choice} choice @param {Step} step */
  #drawHeading({ row, origins, forks, decisions, actions }, { step, warnings }) {
    if (!this.#headingChanged([step, row, origins, forks, actions.map(Boolean), decisions])) return;
    fill(this.#decisions, ...(decisions.length ? [label("Decisions", decisions.length), decisionList(decisions)] : []));
    const fact = (/** @type {string} */ name, /** @type {Child[]} */ ...value) => [h("dt", {}, name), h("dd", {}, ...value)];
    const here = (/** @type {Place[]} */ places) => places.filter((place) => place.step === step);
    fill(
      this.#heading,
      h("div", "line", h("h2", {}, `Step ${number(step)}`), h("span", "grow"), ...actions),
      h(
        "dl",
        {},
        ...fact(row.source === "loop" ? "Ran" : "Source", named(headline(row))),
        ...fact("Next", row.next ? named(nodes(row.next)) : "nothing"),
        ...fact("Time", h("time", { datetime: row.time, title: row.time }, date(row.time))),
        ...(row.abandoned ? fact("Abandoned", named(nodes(row.abandoned))) : []),
        ...here(origins).flatMap(({ thread }) => fact("Fork of", threadLink(thread, step))),
        ...here(forks).flatMap(({ thread }) => fact("Fork", threadLink(thread))),
        ...warnings.flatMap((warning) => fact("Warning", warning)),
      ),
    );
  }

  /** @param {Step} step */
  #drawValues({ step, changes, fields }) {
    const nothing = !changes.length && h("p", "muted", "No field changed.");
    fill(this.#changes, label("Changes", changes.length), ...changes.map(changeCard), nothing);
    const items = fields.map(({ name, value }) =>
      h(
        "li",
        { class: value.cut || value.json.includes("\n") ? "field tall" : "field", "data-field": name },
        h(
          "div",
          "line",
          named(name),
          h("small", "grow", summary(value)),
          value.cut && showAll(name, { id: this.id, step, field: name }),
        ),
        inline(value),
      ),
    );
    fill(this.#state, label("State", fields.length), fields.length > 0 && h("ul", "card", ...items));
  }
}
