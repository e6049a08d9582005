// The user's side of a worker. The connection is on a thread of its own, so a task may block this one.

import { once } from "node:events";
import { Worker as Thread } from "node:worker_threads";

import { Api } from "./api.js";
import { FoldgraphError } from "./errors.js";
import { decode } from "./json.js";
import { Memory } from "./memory.js";
import type { Plan, SentTask, ToConnection, ToUser } from "./messages.js";
import { writeOf } from "./outcome.js";
import type { Options } from "./settings.js";
import { Task, type TaskFunction, type Values } from "./task.js";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

export interface WorkerOptions extends Options {
  /**
   * How long running tasks have to finish once the worker stops. Then they are aborted, and go back to their queue.
   * The default of 25 seconds is within the 30 that supervisors commonly give.
   */
  drainMs?: number;
}

/** Does the tasks of queues. A task is acknowledged only after its write is stored, so it runs at least once. */
export class Worker {
  readonly #plan: Plan;
  readonly #api: Api;
  readonly #functions = new Map<string, TaskFunction>();
  readonly #running = new Map<number, AbortController>();
  #thread?: Thread;

  constructor({ drainMs = 25_000, ...options }: WorkerOptions = {}) {
    this.#plan = { options, drainMs, queues: [] };
    this.#api = new Api(options);
  }

  /** Makes a function, plain or async, do a queue's tasks, at most `concurrency` of them at once. */
  task<State = Values>(queue: string, run: TaskFunction<State>): this;
  task<State = Values>(queue: string, options: { concurrency?: number }, run: TaskFunction<State>): this;
  task(queue: string, second: { concurrency?: number } | TaskFunction, third?: TaskFunction): this {
    const run = typeof second === "function" ? second : third;
    const concurrency = (typeof second === "function" ? undefined : second?.concurrency) ?? 1;
    if (typeof queue !== "string" || !/^[\w-]+$/.test(queue)) {
      throw new TypeError(`a queue's name is letters, digits, - and _, not ${JSON.stringify(queue)}`);
    }
    if (typeof run !== "function" || !Number.isInteger(concurrency) || concurrency < 1) {
      throw new TypeError(`write worker.task("${queue}", { concurrency: 1 or more }, (task) => ...)`);
    }
    if (this.#functions.has(queue)) throw new TypeError(`the queue "${queue}" has a function already`);
    this.#functions.set(queue, run);
    this.#plan.queues.push({ name: queue, concurrency });
    return this;
  }

  /**
   * Works until SIGINT or SIGTERM, then drains and returns. A second signal ends the process.
   * With a `signal` of the caller's, it works until that aborts, and leaves the process's signals alone.
   */
  async run({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    if (this.#functions.size === 0) throw new TypeError("the worker has no tasks; call worker.task before it runs");
    if (this.#thread) throw new TypeError("the worker is running already");
    const thread = new Thread(new URL("./thread.js", import.meta.url), { workerData: this.#plan, execArgv: [] });
    this.#thread = thread;
    let failure: FoldgraphError | undefined;
    thread.on("message", (message: ToUser) => {
      if (message.type === "task") void this.#do(thread, message);
      else if (message.type === "cancel") this.#running.get(message.id)?.abort();
      else failure = new FoldgraphError(message.code, message.message);
    });

    const unlisten = () => {
      signal?.removeEventListener("abort", stop);
      for (const name of SIGNALS) process.off(name, stop);
    };
    const stop = () => {
      unlisten();
      post(thread, { type: "stop" });
    };
    if (signal?.aborted) stop();
    else if (signal) signal.addEventListener("abort", stop);
    else for (const name of SIGNALS) process.on(name, stop);

    try {
      await once(thread, "exit");
    } finally {
      unlisten();
      this.#thread = undefined;
      await this.#api.close();
    }
    if (failure) throw failure;
  }

  async #do(thread: Thread, { id, queue, message, state }: ToUser & { type: "task" }): Promise<void> {
    const sent = decode<SentTask>(message);
    if (state !== undefined) sent.state = decode(state);
    const controller = new AbortController();
    const memory = new Memory(this.#api, { thread: sent.thread, task: sent.task, user: sent.user });
    const task = new Task(sent, controller.signal, memory, (chunk) => post(thread, { type: "chunk", id, chunk }));
    // Another task may have blocked this thread until after the deadline.
    const late = task.deadline !== undefined && task.deadline.getTime() <= Date.now();
    this.#running.set(id, controller);
    const write = late ? undefined : await writeOf(task, this.#functions.get(queue)!);
    this.#running.delete(id);
    post(thread, { type: "ended", id, write });
  }
}

function post(thread: Thread, message: ToConnection): void {
  thread.postMessage(message);
}
