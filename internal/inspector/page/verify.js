import { get } from "./api.js";
import { closeButton, modal } from "./dialog.js";
import { button, fill, h } from "./dom.js";
import { plural } from "./format.js";
import { coalesce } from "./work.js";

// Verifying folds the whole thread, so a longer one is verified only on request.
const MAX_UNASKED_STEPS = 2000;

/** @param {string} cause @param {boolean} stopsShort */
const damageWarning = (cause, stopsShort) =>
  h(
    "div",
    { class: "callout failed damage", role: "alert" },
    h("h2", {}, "This log is damaged or has been altered. Do not rely on it."),
    h("p", {}, cause),
    stopsShort && h("small", {}, "It is shown only up to the fault, and the last step before that may have been altered too."),
  );

/** Says how much of a thread the ledger has sealed. @param {import("./types").Seal} seal */
export function sealBadge({ state, step }) {
  if (state === "none") return null;
  if (state === "broken") return h("span", "pill failed", "Not the log that was sealed");
  const title = "As the ledger says. To check that with the public key, run replay verify --key.";
  return h("span", { class: "pill sealed", title }, state === "whole" ? "Sealed" : `Sealed up to step ${step}`);
}

/** A button that shows whether the log verifies, and on a click, the details. */
export class Verifier {
  #head = "";
  #verified = "";
  /** @type {import("./types").Verdict | undefined} */
  #verdict;
  #damage = "";
  warning = h("div");
  element = button("Verify", () => this.#explain(), { title: "Fold the log again from its first event, and check every record" });
  #verify = coalesce(async () => {
    this.#verified = this.#head;
    this.#verdict = undefined;
    this.#draw("Verifying…");
    const verdict = await get("verify", { id: this.id }).finally(() => this.#draw("Verify"));
    this.#verdict = verdict;
    if (this.#verified !== this.#head) return;
    this.#warn();
    if (verdict.faults.length) this.#draw(`✕ ${plural(verdict.faults.length, "fault")}`, "failed");
    else this.#draw("✓ Verified", "done");
  });

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  /** @param {import("./types").Thread} thread */
  update({ head, status, step, damage = "" }) {
    if (head === this.#head) return;
    [this.#head, this.#damage] = [head, damage];
    this.#warn();
    this.#draw("Verify");
    if (status !== "running" && step <= MAX_UNASKED_STEPS) this.#verify();
  }

  #warn() {
    const fault = this.#verdict?.faults[0];
    fill(this.warning, this.#damage ? damageWarning(this.#damage, true) : fault && damageWarning(fault, false));
  }

  /** @param {string} text @param {string} [state] */
  #draw(text, state = "") {
    fill(this.element, text).className = `verify ${state}`;
  }

  async #explain() {
    await this.#verify();
    if (!this.#verdict) return;
    const { faults, notes, checkpoints, trusted } = this.#verdict;
    const body = h(
      "div",
      {},
      ...faults.map((fault) => h("p", "problem", fault)),
      !faults.length &&
        h("p", {}, `Every record follows from the events before it: ${plural(checkpoints, "checkpoint")} checked.`),
      ...notes.map((note) => h("p", "muted", note)),
      !!trusted &&
        h("p", "muted", `Taken as recorded, since Go code or a migration made them: ${plural(trusted, "checkpoint")}.`),
    );
    modal(faults.length ? "The log has faults" : "The log is intact", body, h("footer", {}, closeButton(body)));
  }
}
