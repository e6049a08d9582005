// Calls of the NATS API.

import { setTimeout as sleep } from "node:timers/promises";

import { headers } from "@nats-io/transport-node";

import { Connection, isTransient, REQUEST_TIMEOUT, RETRY_PAUSE } from "./connection.js";
import { FoldgraphError, messageOf } from "./errors.js";
import { decode, encodeMembers, join } from "./json.js";
import type { Options } from "./settings.js";

const PATIENCE = 30_000; // for a restart or an election

/** The keys of a call's body. They are sent in snake case, and `trace` as headers. */
export interface Body {
  trace?: Record<string, string>;
  timeout?: number;
  [key: string]: unknown;
}

/** Connects at its first call. */
export class Api {
  private opening?: Promise<Connection>;

  constructor(private readonly options: Options) {}

  async call<T>(name: string, { trace, ...body }: Body): Promise<T> {
    const renamed = Object.entries(body).map(([key, value]) => [key.replace(/[A-Z]/g, "_$&").toLowerCase(), value]);
    const data = Buffer.from(join(encodeMembers(Object.fromEntries(renamed))));
    const timeout = 2 * REQUEST_TIMEOUT + 1000 * (body.timeout ?? 0);
    const connection = await this.open();
    if (data.length > connection.maxMessage()) {
      const problem = `the call has ${data.length} bytes, and fits no NATS message`;
      throw new FoldgraphError("too_large", `${problem}; use the HTTP API`);
    }
    const subject = `${connection.settings.namespace}.api.${name}`;
    for (const giveUp = performance.now() + PATIENCE; ; await sleep(RETRY_PAUSE)) {
      try {
        return await ask<T>(connection, subject, data, timeout, trace);
      } catch (error) {
        const again = error instanceof FoldgraphError ? error.code === "unavailable" : isTransient(error);
        if (again && performance.now() < giveUp) continue;
        if (error instanceof FoldgraphError) throw error;
        const problem = again ? "no fold service answers; is `engine serve` running?" : messageOf(error);
        throw new FoldgraphError("unavailable", `${subject}: ${problem}`);
      }
    }
  }

  async close(): Promise<void> {
    const connection = await this.opening?.catch(() => undefined);
    await connection?.close();
  }

  private async open(): Promise<Connection> {
    const forget = () => (this.opening = undefined);
    if (!this.opening) {
      this.opening = Connection.open(this.options);
      void this.opening.then((connection) => connection.nats.closed()).then(forget, forget);
    }
    return this.opening;
  }
}

async function ask<T>(connection: Connection, subject: string, data: Buffer, timeout: number, trace: Body["trace"]) {
  if (!connection.connected) {
    throw new FoldgraphError("unavailable", "the connection to NATS is lost, and has not come back");
  }
  const sent = headers();
  for (const [name, value] of Object.entries(trace ?? {})) sent.set(name, value);
  const message = await connection.nats.request(subject, data, { timeout, headers: sent });
  const reply = decode<{ error: { code: string; message: string }; reply_ref?: string }>(message.string());
  if (message.headers?.has("Nats-Service-Error-Code")) throw new FoldgraphError(reply.error.code, reply.error.message);
  return reply.reply_ref ? decode<T>(await connection.getBlob(reply.reply_ref)) : (reply as T);
}
