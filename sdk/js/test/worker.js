// The JavaScript row of the protocol tests in e2e/protocol_test.go, which says what each action does.

import { existsSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { Command, TaskError, Worker } from "foldgraph";

/** @type {import("foldgraph").Values} */
const bad = { nan: NaN, set: new Set(), undefined: undefined, bigint: 1n, surrogate: "\ud83d", cycle: [] };
bad.cycle.push(bad.cycle);
bad.date = new Date(NaN);

/** @type {Record<string, import("foldgraph").TaskFunction>} */
const actions = {
  block(task) {
    for (let number = 0; number < task.state.value; number++) task.emit(number);
    while (!existsSync("open")) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    return { out: [task.attempt] };
  },
  async wait(task) {
    task.signal.onabort = () => console.log("cancelled");
    while (!existsSync("open")) await sleep(10, null, { signal: task.signal });
    console.log("ended");
    return { out: [task.attempt] };
  },
  echo: (task) => ({ out: [task.state.value] }),
  ask: (task) => ({ out: [task.interrupt("first?"), task.interrupt("second?", { timeoutMs: 100, default: "late" })] }),
  send: (task) => new Command({ goto: Array(task.state.value).fill({ node: "job", input: { do: "wait" } }) }),
  trace: (task) => ({ out: [task.trace.traceparent] }),
  async remember({ memory }) {
    await memory.put(["notes"], "k", "green tea");
    const [item, found] = await Promise.all([memory.get("notes", "k"), memory.search("notes", "tea")]);
    await memory.delete("notes", "k");
    return { out: [item?.value, found.length, (await memory.get("notes", "k")) === undefined] };
  },
  tool: (task) => `${task.call?.name} has shipped`,
  raise() {
    throw new RangeError("out of stock");
  },
  refuse() {
    throw new TaskError("no such card", { retry: false });
  },
  huge: () => ({ out: ["x".repeat(17 << 20)] }),
  list: () => [1],
};

const worker = new Worker({ drainMs: 1000 * Number(process.env.DRAIN ?? 25) });
worker.task("shipping", { concurrency: 32 }, (task) => {
  writeSync(1, "began\n");
  return actions[task.state.do]?.(task) ?? { out: [bad[task.state.do]] };
});
await worker.run();
