// One task, from its arrival to its acknowledgement. It runs on the connection's thread.

import { randomUUID } from "node:crypto";

import type { Msg } from "@nats-io/transport-node";

import { BlobError, type Connection, persist, within } from "./connection.js";
import { messageOf, warn } from "./errors.js";
import { encodeMembers, join, type Members } from "./json.js";
import type { SentTask } from "./messages.js";
import { failure } from "./outcome.js";
import type { Publisher } from "./publisher.js";
import type { Runner, Running } from "./runner.js";

const STOP_GRACE = 3000; // for an aborted function to clean up
// The delay keeps a fault of this worker from using up a task's deliveries at once.
const RETURN_LATER = '-NAK {"delay": 2000000000}';
const MAX_UPDATE_BYTES = 16 << 20;

export class Delivery {
  private running?: Running;
  private beating?: NodeJS.Timeout;
  private abandoned = false;

  constructor(
    private readonly message: Msg,
    private readonly queue: string,
    private readonly connection: Connection,
    private readonly publisher: Publisher,
    private readonly runner: Runner,
  ) {}

  /** Does the task, and returns once its function has ended. */
  async serve(heartbeat: number): Promise<void> {
    this.beating = setInterval(() => this.send(this.message.reply!, "+WPI"), heartbeat);
    try {
      await this.finish();
      if (!this.abandoned) this.acknowledge("+ACK");
    } catch (error) {
      if (this.abandoned) return;
      const unusable = error instanceof BlobError || error instanceof SyntaxError; // no worker could do it
      const fate = unusable ? "was dropped; a fold service sends it again if it is still open" : "goes back";
      warn(`a task of the queue "${this.queue}" ${fate}: ${messageOf(error)}`);
      this.acknowledge(unusable ? "+TERM" : RETURN_LATER);
    }
    await this.running?.ended; // a function that outlasts its deadline still counts against the concurrency
  }

  /** Aborts the function, and gives the task back. */
  async abandon(): Promise<void> {
    this.abandoned = true;
    if (!this.beating) return;
    warn(`the worker is stopping, so a task of the queue "${this.queue}" goes back`);
    this.running?.cancel();
    if (this.running) await within(STOP_GRACE, this.running.ended);
    this.acknowledge("-NAK");
  }

  private acknowledge(verdict: string): void {
    clearInterval(this.beating);
    this.beating = undefined;
    this.send(this.message.reply!, verdict);
  }

  /** For acks and chunks, which the protocol allows to be lost. */
  private send(subject: string, data: string): void {
    if (!this.connection.nats.isClosed()) this.connection.nats.publish(subject, data);
  }

  private async finish(): Promise<void> {
    const text = this.message.string();
    const task: SentTask = JSON.parse(text);
    if (!task?.ticket || !task.publish_to) throw new SyntaxError('it lacks "ticket" or "publish_to"');
    const state = task.state_ref && (await persist(() => this.connection.getBlob(task.state_ref!)));
    if (this.abandoned) return;
    const began = performance.now();
    const write = await this.run(task, text, state);
    if (this.abandoned) return;
    write.ms = String(Math.floor(performance.now() - began));
    await this.publisher.publish(task.publish_to, await this.encode(task, write), task.batch);
  }

  private async run(task: SentTask, text: string, state?: string): Promise<Members> {
    this.running = this.runner.start(this.queue, text, state, (chunk) => this.emit(task, chunk));
    const left = task.deadline ? Date.parse(task.deadline) - Date.now() : Infinity;
    const write = await within(left, this.running.ended);
    if (write) return write;
    this.running.cancel();
    return failure(task, "timeout", `the task was not done by its deadline, ${task.deadline}`);
  }

  private emit(task: SentTask, chunk: string): void {
    const size = Buffer.byteLength(chunk);
    if (size > this.connection.maxMessage()) warn(`dropped a chunk of ${size} bytes, which fits no message`);
    else if (this.connection.connected && task.stream_to) this.send(task.stream_to, chunk);
  }

  /** Returns a write as one message, with a large update stored as a blob. */
  private async encode(task: SentTask, write: Members): Promise<Buffer> {
    const envelope = encodeMembers({ ticket: task.ticket, node: task.node });
    const pack = (members: Members) => Buffer.from(join({ ...envelope, ...members }));
    const limit = this.connection.maxMessage();
    const whole = pack(write);
    if (whole.length <= limit) return whole;

    const { update = "", ...rest } = write;
    // With the thread's key in its name, the blob is erased with its thread even if the write is never stored.
    const name = `update/${task.publish_to.split(".").at(-1)}/${randomUUID()}`;
    const short = pack({ ...rest, update_ref: JSON.stringify(name) });
    const size = Buffer.byteLength(update);
    const tooLarge = (problem: string) => pack(failure(task, "too_large", problem));
    if (size > MAX_UPDATE_BYTES) return tooLarge(`the update has ${size} bytes, and the limit is 16 MiB`);
    if (short.length > limit) {
      return tooLarge(`the write has ${short.length} bytes besides its update, and the limit is ${limit}`);
    }
    await persist(() => this.connection.putBlob(name, update));
    return short;
  }
}
