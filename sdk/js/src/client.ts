import { randomUUID } from "node:crypto";

import { Api, type Body } from "./api.js";
import { Memory } from "./memory.js";
import type { Options } from "./settings.js";
import type { Values } from "./task.js";

// A long wait is many short ones, since nothing tells a caller that its service has died.
const WAIT_SLICE = 5000;

/** A thread's state after a step. */
export interface Checkpoint<State = Values> {
  step: number;
  values: State;
  next: string[];
}

/** A question that waits for an answer. */
export interface Interrupt {
  id: string;
  node: string;
  value: unknown;
}

/** Where a thread stands. A run that fails is a result, with an `error`. */
export interface Result<State = Values> extends Checkpoint<State> {
  thread: string;
  graph: string;
  run: string;
  version: string;
  head: string;
  status: "running" | "interrupted" | "done" | "failed" | "cancelled";
  interrupts?: Interrupt[];
  waiting?: Values[];
  queued?: string[];
  error?: { code: string; message: string; node?: string };
  warnings?: string[];
}

export interface CallOptions {
  actor?: string;
  reason?: string;
  /** By default a new one, so that the client's own repeats change nothing. */
  requestId?: string;
  /** A W3C trace context, such as `task.trace`. */
  trace?: Record<string, string>;
}

export interface WaitOptions extends CallOptions {
  wait?: boolean;
  /** After this, the thread is returned as it stands. */
  timeoutMs?: number;
}

export interface RunOptions extends WaitOptions {
  thread?: string;
  context?: Values;
  ifBusy?: "enqueue" | "reject";
}

export interface ResumeOptions extends WaitOptions {
  interrupt?: string;
  signature?: string;
  override?: boolean;
}

/** Calls a fold service. A call waits up to 30 seconds through an outage. One that fails throws a FoldgraphError. */
export class Client {
  readonly memory: Memory;
  readonly #api: Api;

  constructor(options: Options = {}) {
    this.#api = new Api(options);
    this.memory = new Memory(this.#api);
  }

  /** Starts a run of a deployed graph, and waits until it stops. */
  run<State = Values>(graph: string, input?: object, options: RunOptions = {}): Promise<Result<State>> {
    return this.#change("run", { graph, input }, { ...options, wait: options.wait ?? true });
  }

  /** Goes on with a thread, with the answer to its question if one is given, and waits until it stops. */
  resume<State = Values>(thread: string, value?: unknown, options: ResumeOptions = {}): Promise<Result<State>> {
    return this.#change("resume", { thread, value }, { ...options, wait: options.wait ?? true });
  }

  /** Delivers a signal, and returns once it is in the log. */
  signal<State = Values>(thread: string, name: string, value?: unknown, options?: WaitOptions): Promise<Result<State>> {
    return this.#change("signal", { thread, name, value }, options);
  }

  /** Cancels a thread's run, and returns once that is in the log. */
  cancel(thread: string, options?: CallOptions & { run?: string; noUndo?: boolean }): Promise<Result> {
    return this.#change("cancel", { thread }, options);
  }

  /** Returns where a thread stands. */
  state<State = Values>(thread: string): Promise<Result<State>> {
    return this.#api.call("state", { thread });
  }

  /** Returns a thread's checkpoints, from a step on. */
  history<State = Values>(thread: string, options?: { step?: number; limit?: number }): Promise<Checkpoint<State>[]> {
    return this.#api.call("history", { ...options, thread });
  }

  /** Closes the connection, which otherwise keeps the process alive. */
  close(): Promise<void> {
    return this.#api.close();
  }

  async #change<State>(name: string, given: Body, { timeoutMs, ...options }: WaitOptions = {}): Promise<Result<State>> {
    let body: Body = { ...options, ...given, requestId: options.requestId || randomUUID() };
    if (!options.wait) return this.#api.call(name, body);
    const end = performance.now() + (timeoutMs ?? Infinity);
    for (;;) {
      body.timeout = Math.max(1, Math.ceil(Math.min(WAIT_SLICE, end - performance.now()))) / 1000;
      const { call, ...result } = await this.#api.call<Result<State> & { call?: string }>(name, body);
      if (!call || performance.now() >= end) return result;
      name = "wait";
      body = { thread: result.thread, call };
    }
  }
}
