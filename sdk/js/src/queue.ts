// Pulls a queue's tasks. It runs on the connection's thread.

import { setTimeout as sleep } from "node:timers/promises";

import { createInbox, type Msg } from "@nats-io/transport-node";

import { type Connection, RETRY_PAUSE, within } from "./connection.js";
import { Delivery } from "./delivery.js";
import { messageOf, warn } from "./errors.js";
import type { Publisher } from "./publisher.js";
import type { Runner } from "./runner.js";

const PULL_EXPIRY = 2000; // bounds how long a pull that a restart has lost goes unnoticed
const PULL_GRACE = 1000; // lets tasks that are on their way arrive
const MAX_HEARTBEAT = 1000 / 3; // the ack wait may be lowered, down to a second, and no worker is told

export class Puller {
  private readonly serving = new Map<Delivery, Promise<void>>();
  private stopping = false;
  private onFreed = () => {};
  private onStop = () => {};

  constructor(
    private readonly name: string,
    private readonly concurrency: number,
    private readonly connection: Connection,
    private readonly publisher: Publisher,
    private readonly runner: Runner,
  ) {}

  /** Pulls until it is stopped. */
  async pullAll(): Promise<void> {
    let heartbeat: number | undefined;
    let warned = false;
    while (!this.stopping) {
      try {
        if (heartbeat === undefined) {
          heartbeat = await this.bind();
          warned = false;
        } else if (this.serving.size >= this.concurrency) {
          await new Promise<void>((resolve) => (this.onFreed = this.onStop = resolve));
        } else if (!(await this.pull(heartbeat))) {
          heartbeat = undefined; // silence may mean that it is gone, or has been made anew
        }
      } catch (error) {
        if (!warned && this.connection.connected) {
          const hint = "a fold service makes it for a graph that names it";
          warn(`waiting for the queue "${this.name}"; ${hint} (${messageOf(error)})`);
        }
        warned = true;
        heartbeat = undefined;
        await sleep(RETRY_PAUSE);
      }
    }
  }

  stop(): void {
    this.stopping = true;
    this.onStop();
  }

  /** Lets the running tasks finish, and after some milliseconds gives back those that have not. */
  async drain(patience: number): Promise<void> {
    await within(patience, Promise.all(this.serving.values()));
    await Promise.all([...this.serving.keys()].map((delivery) => delivery.abandon()));
  }

  /** Returns the time between a task's in-progress acks. */
  private async bind(): Promise<number> {
    if (!this.connection.connected) throw new Error("not connected");
    const { consumers } = await this.connection.js.jetstreamManager();
    const { config } = await consumers.info(this.connection.stream("TASKS"), this.name);
    return Math.min((config.ack_wait ?? Infinity) / 1e6 / 3, MAX_HEARTBEAT);
  }

  /**
   * Asks for as many tasks as can start now, and reports whether they all came.
   * The library's fetch cannot be ended early without losing the tasks that are on their way.
   */
  private async pull(heartbeat: number): Promise<boolean> {
    const { nats, apiPrefix, settings } = this.connection;
    let wanted = this.concurrency - this.serving.size;
    let refusal: unknown;
    let end = () => {};
    const over = new Promise<void>((resolve) => (end = this.onStop = resolve));
    const reply = createInbox(settings.inboxPrefix);
    const inbox = nats.subscribe(reply, {
      callback: (error, message) => {
        if (!error && message.reply) {
          this.start(message, heartbeat);
          if (--wanted > 0) return;
        } else if (error || message.headers?.code !== 408) {
          refusal = error ?? new Error(`the status ${message.headers?.code}`);
        }
        end();
      },
    });
    const request = JSON.stringify({ batch: wanted, expires: PULL_EXPIRY * 1e6 });
    nats.publish(`${apiPrefix}.CONSUMER.MSG.NEXT.${this.connection.stream("TASKS")}.${this.name}`, request, { reply });
    await within(PULL_EXPIRY + PULL_GRACE, over);
    if (this.stopping) await within(PULL_GRACE, inbox.drain());
    else inbox.unsubscribe();
    if (refusal) throw refusal;
    return wanted === 0;
  }

  private start(message: Msg, heartbeat: number): void {
    const delivery = new Delivery(message, this.name, this.connection, this.publisher, this.runner);
    const served = delivery.serve(heartbeat).finally(() => {
      this.serving.delete(delivery);
      this.onFreed();
    });
    this.serving.set(delivery, served);
  }
}
