import { fill, h } from "./dom.js";

export const notice = h("div", { class: "notice", role: "status" });
let clearing = 0;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Shows an error that has no better place, for a while. @param {unknown} error */
export function report(error) {
  if (notice.textContent !== messageOf(error)) fill(notice, messageOf(error));
  clearTimeout(clearing);
  clearing = setTimeout(() => fill(notice), 6000);
}

/**
 * Returns a trigger for a job that runs once at a time. Triggers that come meanwhile make
 * one more run, so dragging through a thousand steps asks for a few.
 * @param {() => Promise<unknown>} job
 */
export function coalesce(job) {
  let wanted = false;
  /** @type {Promise<void> | undefined} */
  let running;
  async function drain() {
    while (wanted) {
      wanted = false;
      await job().catch(report);
    }
    running = undefined;
  }
  return () => {
    wanted = true;
    return (running ??= drain());
  };
}

/**
 * Runs a job now, after every action, and again after each pause while the page is in view.
 * @param {() => Promise<unknown>} job
 * @param {(took: number) => number} pause In milliseconds, from those that the job took.
 * @param {AbortSignal} [signal]
 */
export function poll(job, pause, signal) {
  let timer = 0;
  const run = coalesce(async () => {
    clearTimeout(timer);
    if (signal?.aborted) return;
    const began = performance.now();
    await job().finally(() => (timer = setTimeout(() => document.hidden || run(), pause(performance.now() - began))));
  });
  addEventListener("acted", run, { signal });
  document.addEventListener("visibilitychange", run, { signal });
  queueMicrotask(run);
  return run;
}
