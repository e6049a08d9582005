// What a task's function is given, and what it may return.

import { inspect } from "node:util";

import { warn } from "./errors.js";
import { encode } from "./json.js";
import type { Memory } from "./memory.js";
import type { SentTask } from "./messages.js";

/** Fields of a graph's state. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as JSON.parse gives; Task<State> narrows it
export type Values = Record<string, any>;

/** Returns the update, a Command, or nothing to change nothing; or as a tool, any JSON value. It may be async. */
export type TaskFunction<State = Values> = (task: Task<State>) => unknown;

/** Runs a node with an input of its own. */
export interface Send {
  node: string;
  input: unknown;
}

/** What a model's reply cost. */
export interface Usage {
  model?: string;
  finish_reason?: string;
  input_tokens?: number;
  output_tokens?: number;
}

/** An update, with nodes to run next besides the node's edges. */
export class Command {
  constructor(readonly parts: { update?: object; goto?: string | Send | (string | Send)[]; usage?: Usage }) {}
}

/** Ends a function that has asked a question. The question is asked even if this is caught. */
export class Interrupted extends Error {
  override name = "Interrupted";
}

/** One attempt at running a node. The properties are those of the worker protocol. */
export class Task<State = Values> {
  readonly id: string;
  readonly key: string;
  readonly attempt: number;
  readonly thread: string;
  readonly user: string;
  readonly graph: string;
  readonly version: string;
  readonly node: string;
  readonly step: number;
  readonly time: Date;
  readonly deadline?: Date;
  readonly state: State;
  readonly context: Values;
  /** Set if a model has called the node as a tool. The function may then return any JSON value. */
  readonly call: SentTask["call"];
  readonly answers: unknown[];
  readonly answerers: string[];
  readonly answeredBy: string;
  /** The run's W3C trace context, as HTTP headers and as a carrier for OpenTelemetry. */
  readonly trace: Record<string, string> = {};
  /** Aborts at the deadline, or when the worker has drained too long. */
  readonly signal: AbortSignal;
  readonly memory: Memory;
  /** @internal */
  question?: { interrupt: unknown; expires?: Date; default?: unknown };
  readonly #emit: (chunk: string) => void;
  #answered = 0;

  /** @internal */
  constructor(sent: SentTask, signal: AbortSignal, memory: Memory, emit: (chunk: string) => void) {
    this.id = sent.task;
    this.key = sent.key;
    this.attempt = sent.attempt;
    this.thread = sent.thread;
    this.user = sent.user ?? "";
    this.graph = sent.graph;
    this.version = sent.version;
    this.node = sent.node;
    this.step = sent.step;
    this.time = new Date(sent.time);
    this.deadline = sent.deadline ? new Date(sent.deadline) : undefined;
    this.state = sent.state as State;
    this.context = sent.context ?? {};
    this.call = sent.call;
    this.answers = sent.answers ?? [];
    this.answerers = sent.answerers ?? [];
    this.answeredBy = sent.answered_by ?? "";
    if (sent.traceparent) this.trace.traceparent = sent.traceparent;
    if (sent.tracestate) this.trace.tracestate = sent.tracestate;
    this.signal = signal;
    this.memory = memory;
    this.#emit = emit;
  }

  /** Sends a value to whoever watches the thread now. It never waits. A bad value is logged and dropped. */
  emit(chunk: unknown): void {
    try {
      this.#emit(encode(chunk, "chunk"));
    } catch (error) {
      warn(`dropped a chunk: ${inspect(error)}`);
    }
  }

  /**
   * Asks a question, and returns its answer. At first there is none, and the function ends here. After a resume it
   * runs again from its top, and the call returns. Several calls are answered in order. After `timeoutMs`, `default`
   * is the answer.
   */
  interrupt<Answer = unknown>(question: unknown, expiry?: { timeoutMs: number; default: Answer }): Answer {
    if (this.#answered < this.answers.length) return this.answers[this.#answered++] as Answer;
    const expires = expiry && new Date(Date.now() + expiry.timeoutMs);
    this.question ??= { interrupt: question ?? null, expires, default: expiry?.default };
    throw new Interrupted("the task waits for an answer");
  }
}
