// The user's functions, as the connection's thread sees them.

import type { MessagePort } from "node:worker_threads";

import type { Members } from "./json.js";
import type { ToConnection, ToUser } from "./messages.js";

/** A call of a function. */
export interface Running {
  /** Gives the write once the function has really ended, or nothing if it was too late to begin. */
  ended: Promise<Members | undefined>;
  cancel(): void;
}

export class Runner {
  /** Resolves when the user stops the worker. */
  readonly stopped: Promise<void>;
  private readonly calls = new Map<number, { emit(chunk: string): void; end(write?: Members): void }>();
  private lastID = 0;

  constructor(private readonly port: MessagePort) {
    this.stopped = new Promise((stop) => {
      port.on("message", (message: ToConnection) => {
        if (message.type === "stop") stop();
        else if (message.type === "chunk") this.calls.get(message.id)?.emit(message.chunk);
        else this.calls.get(message.id)?.end(message.write);
      });
    });
  }

  start(queue: string, message: string, state: string | undefined, emit: (chunk: string) => void): Running {
    const id = ++this.lastID;
    const ended = new Promise<Members | undefined>((end) => this.calls.set(id, { emit, end }));
    void ended.then(() => this.calls.delete(id));
    this.post({ type: "task", id, queue, message, state });
    return { ended, cancel: () => this.post({ type: "cancel", id }) };
  }

  private post(message: ToUser): void {
    this.port.postMessage(message);
  }
}
