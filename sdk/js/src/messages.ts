// What passes between a worker's two threads: the user's, and the connection's.

import type { Members } from "./json.js";
import type { Options } from "./settings.js";

/** A task as the protocol has it. */
export interface SentTask {
  task: string;
  key: string;
  attempt: number;
  thread: string;
  user?: string;
  graph: string;
  version: string;
  node: string;
  step: number;
  time: string;
  deadline?: string;
  state?: unknown;
  state_ref?: string;
  context?: Record<string, unknown>;
  call?: { caller: string; id: string; name: string };
  answers?: unknown[];
  answerers?: string[];
  answered_by?: string;
  traceparent?: string;
  tracestate?: string;
  ticket: string;
  publish_to: string;
  stream_to: string;
  batch?: string;
}

/** What the connection's thread starts with. */
export interface Plan {
  options: Options;
  drainMs: number;
  queues: { name: string; concurrency: number }[];
}

export type ToUser =
  | { type: "task"; id: number; queue: string; message: string; state?: string }
  | { type: "cancel"; id: number }
  | { type: "failed"; code: string; message: string };

export type ToConnection =
  | { type: "chunk"; id: number; chunk: string }
  | { type: "ended"; id: number; write?: Members } // with no write, it was too late to begin
  | { type: "stop" };
