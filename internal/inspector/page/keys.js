/** @import { ThreadList } from "./threads.js" */
/** @import { ThreadView } from "./thread.js" */
import { closeButton, modal } from "./dialog.js";
import { h } from "./dom.js";

const HELP = [
  ["← →", "Previous or next step; with Shift, ten steps"],
  ["Home End", "First step; newest step, and follow the run"],
  ["↑ ↓ PgUp PgDn", "Move in the timeline, when it has the focus"],
  ["k j", "Previous or next thread"],
  ["/", "Search threads"],
  ["a", "Answer the first open question"],
  ["Ctrl+Enter", "Send a form"],
  ["?", "Show these keys"],
];

export function showKeys() {
  const rows = HELP.flatMap(([keys, text]) => [
    h("dt", {}, ...keys.split(" ").map((key) => h("kbd", {}, key))),
    h("dd", {}, text),
  ]);
  const list = h("dl", "keys", ...rows);
  modal("Keyboard", list, h("footer", {}, closeButton(list)));
}

/** @param {ThreadList} list @param {() => ThreadView | undefined} current */
export function listenToKeys(list, current) {
  addEventListener("keydown", (event) => {
    const target = /** @type {Element} */ (event.target);
    if (
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      target.closest("dialog, textarea, select, input:not([type=range], [type=checkbox]), .long, .messages")
    )
      return;
    const view = current();
    const move = (/** @type {number} */ by) => () => view?.choose(view.step + by * (event.shiftKey ? 10 : 1));
    /** @type {Record<string, (() => unknown) | undefined>} */
    const bindings = {
      ...(view && { ArrowLeft: move(-1), ArrowRight: move(1), Home: () => view.choose(0), End: () => view.choose(Infinity) }),
      k: () => list.move(-1),
      j: () => list.move(1),
      "/": () => list.search.select(),
      a: () => /** @type {HTMLElement | null} */ (document.querySelector(".question form :is(input, select, textarea)"))?.focus(),
      "?": showKeys,
      ...(target.closest(".timeline") && { ArrowUp: move(-1), ArrowDown: move(1), PageUp: move(-100), PageDown: move(100) }),
    };
    if (!Object.hasOwn(bindings, event.key)) return;
    event.preventDefault();
    bindings[event.key]?.();
  });
}
