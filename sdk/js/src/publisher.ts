// Stores writes. Those that are ready together share one atomic batch, and so one sync of the server's disk.

import { randomBytes } from "node:crypto";

import { headers } from "@nats-io/transport-node";

import { type Connection, persist, REQUEST_TIMEOUT } from "./connection.js";

const MIN_BATCH = 12;
const MAX_BATCH = 1000;
const MAX_BATCH_BYTES = 8 << 20;

interface Waiting {
  subject: string;
  data: Buffer;
  settle(stored: boolean): void;
}

/** Has one send in flight for each value of the tasks' `batch`. Writes that come meanwhile make the next. */
export class Publisher {
  private readonly waiting = new Map<string, Waiting[]>();

  constructor(private readonly connection: Connection) {}

  /** Returns once the write is stored. */
  async publish(subject: string, data: Buffer, batch?: string): Promise<void> {
    if (batch && (await this.enqueue(subject, data, batch))) return;
    await persist(() => this.connection.js.publish(subject, data));
  }

  private enqueue(subject: string, data: Buffer, batch: string): Promise<boolean> {
    return new Promise((settle) => {
      const waiting = this.waiting.get(batch);
      if (waiting) waiting.push({ subject, data, settle });
      else void this.sendAll(batch, [{ subject, data, settle }]);
    });
  }

  private async sendAll(batch: string, waiting: Waiting[]): Promise<void> {
    this.waiting.set(batch, waiting);
    while (waiting.length > 0) {
      let size = 0;
      const over = waiting.findIndex((write, at) => at === MAX_BATCH || (size += write.data.length) > MAX_BATCH_BYTES);
      const writes = waiting.splice(0, over < 0 ? waiting.length : over);
      const stored = await this.send(writes).catch(() => false); // each is then sent again by itself
      for (const write of writes) write.settle(stored);
    }
    this.waiting.delete(batch);
  }

  /** Reports whether all are known to be stored. */
  private async send(writes: Waiting[]): Promise<boolean> {
    const { js, nats } = this.connection;
    if (writes.length < MIN_BATCH) {
      await Promise.all(writes.map((write) => js.publish(write.subject, write.data)));
      return true;
    }
    const id = randomBytes(6).toString("hex");
    const headersAt = (sequence: number) => {
      const sent = headers();
      sent.set("Nats-Batch-Id", id);
      sent.set("Nats-Batch-Sequence", String(sequence));
      if (sequence === writes.length) sent.set("Nats-Batch-Commit", "1");
      return sent;
    };
    for (const [at, write] of writes.slice(0, -1).entries()) {
      nats.publish(write.subject, write.data, { headers: headersAt(at + 1) });
    }
    const { subject, data } = writes[writes.length - 1];
    const reply = await nats.request(subject, data, { timeout: REQUEST_TIMEOUT, headers: headersAt(writes.length) });
    const ack = reply.json<{ error?: unknown; count?: number }>();
    return !ack.error && ack.count === writes.length;
  }
}
