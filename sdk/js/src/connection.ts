// A NATS connection, and the values that fit no message.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { checkServerIdentity, type PeerCertificate } from "node:tls";

import { jetstream, JetStreamApiError, type JetStreamClient, type MsgRequest } from "@nats-io/jetstream";
import { Objm } from "@nats-io/obj";
import * as nats from "@nats-io/transport-node";

import { FoldgraphError, messageOf, warn } from "./errors.js";
import { type Options, resolve, type Settings } from "./settings.js";

export const RETRY_PAUSE = 250;
export const REQUEST_TIMEOUT = 5000;
const HEADER_ROOM = 2048;

/** A blob is missing or damaged. */
export class BlobError extends Error {}

export class Connection {
  readonly js: JetStreamClient;
  readonly apiPrefix: string;
  connected = true;

  /** The first connection must succeed; a lost one is made again for ever. */
  static async open(options: Options): Promise<Connection> {
    const settings = resolve(options);
    try {
      return new Connection(await nats.connect(connectOptions(settings)), settings);
    } catch (error) {
      const urls = settings.url.split(",").map((url) => url.trim().replace(/^(\w+:\/\/)?.*@/, "$1"));
      const problem = `cannot connect to NATS at ${urls.join(", ")}: ${messageOf(error)}`;
      throw new FoldgraphError("unavailable", `${problem}; check NATS_URL, and NATS_TOKEN or other credentials`);
    }
  }

  private constructor(
    readonly nats: nats.NatsConnection,
    readonly settings: Settings,
  ) {
    this.apiPrefix = settings.jetstreamDomain ? `$JS.${settings.jetstreamDomain}.API` : "$JS.API";
    // A worker's user may not ask for the account's information, as checkAPI would.
    const options = { apiPrefix: this.apiPrefix, timeout: REQUEST_TIMEOUT, checkAPI: false };
    this.js = jetstream(nats, options);
    void this.followStatus();
  }

  private async followStatus(): Promise<void> {
    for await (const status of this.nats.status()) {
      if (status.type === "error") warn(status.error.message);
      if (status.type !== (this.connected ? "disconnect" : "reconnect")) continue;
      this.connected = !this.connected;
      warn(this.connected ? "connected to NATS again" : "lost the connection to NATS; connecting again");
    }
  }

  /** Sends what is buffered, and closes. */
  async close(): Promise<void> {
    const flushed = this.nats.flush().catch(() => {}); // what it held may be lost
    if (this.connected) await within(REQUEST_TIMEOUT, flushed);
    await this.nats.close();
  }

  /** Returns the full name of a stream or a bucket, such as FG_TASKS. */
  stream(name: string): string {
    return `${this.settings.namespace.toUpperCase()}_${name}`;
  }

  /** Returns how many bytes a message's body may have. */
  maxMessage(): number {
    const payload = Math.min(this.nats.info?.max_payload ?? Infinity, 1 << 20);
    // A stored message crosses a leaf node's link in base64.
    return (this.settings.jetstreamDomain ? Math.floor(payload / 4) * 3 : payload) - HEADER_ROOM;
  }

  /** The library's reader needs the right to make consumers, and waits for ever for a chunk that has been erased. */
  async getBlob(name: string): Promise<string> {
    const bucket = this.stream("BLOBS");
    const store = await new Objm(this.js).open(bucket);
    const info = await store.info(name);
    if (!info || info.deleted) throw new BlobError(`there is no blob ${name}`);
    const { streams } = await this.js.jetstreamManager();
    const chunks: Uint8Array[] = [];
    for (let seq = 1; chunks.length < info.chunks; ) {
      const next: MsgRequest = Object.assign({ seq }, { next_by_subj: `$O.${bucket}.C.${info.nuid}` });
      const chunk = await streams.getMessage(`OBJ_${bucket}`, next);
      if (!chunk) break;
      chunks.push(chunk.data);
      seq = chunk.seq + 1;
    }
    const data = Buffer.concat(chunks);
    if (info.digest !== `SHA-256=${createHash("sha256").update(data).digest("base64url")}=`) {
      throw new BlobError(`the blob ${name} does not match its digest`);
    }
    return data.toString();
  }

  /** Its chunks are large, since the server rewrites a block for each that is erased. */
  async putBlob(name: string, text: string): Promise<void> {
    const store = await new Objm(this.js).open(this.stream("BLOBS"));
    await store.putBlob({ name, options: { max_chunk_size: this.maxMessage() } }, Buffer.from(text));
  }
}

function connectOptions(settings: Settings): nats.NodeConnectionOptions {
  const urls = settings.url.split(",").map((url) => new URL(url.includes("://") ? url : `nats://${url.trim()}`));
  const [inURL, passwordInURL] = [urls[0].username, urls[0].password].map(decodeURIComponent);
  const authenticator: nats.Authenticator[] = [];
  if (settings.creds) authenticator.push(nats.credsAuthenticator(readFileSync(settings.creds)));
  if (settings.nkey) {
    authenticator.push(nats.nkeyAuthenticator(Buffer.from(readFileSync(settings.nkey, "utf8").trim())));
  }
  const secure = settings.ca || settings.cert || settings.tlsFirst || urls.some((url) => url.protocol === "tls:");
  const tls = {
    caFile: settings.ca,
    certFile: settings.cert,
    keyFile: settings.key,
    handshakeFirst: settings.tlsFirst,
    checkServerIdentity: (name: string, certificate: PeerCertificate) => checkIdentity(urls, name, certificate),
  };
  return {
    servers: urls.map((url) => url.host),
    user: passwordInURL ? inURL : settings.user,
    pass: passwordInURL || settings.password,
    token: (!passwordInURL && inURL) || settings.token,
    authenticator,
    ...(secure && { tls }),
    inboxPrefix: settings.inboxPrefix,
    name: "foldgraph-js",
    timeout: REQUEST_TIMEOUT,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 1000,
    pingInterval: 10_000,
    noAsyncTraces: true,
  };
}

/** The library gives Node no name for a server at an IP address, and Node then wants a certificate for "localhost". */
function checkIdentity(urls: URL[], name: string, certificate: PeerCertificate): Error | undefined {
  const names = name === "localhost" ? urls.map((url) => url.hostname.replace(/[[\]]/g, "")) : [name];
  const errors = names.map((each) => checkServerIdentity(each, certificate));
  return errors.includes(undefined) ? undefined : errors[0];
}

/** Reports whether an error is that of an outage or an election. */
export function isTransient(error: unknown): boolean {
  if (error instanceof JetStreamApiError) return error.status === 503;
  if (error instanceof nats.TimeoutError || error instanceof nats.NoRespondersError) return true;
  if (error instanceof nats.RequestError && !error.cause) return true; // the connection was lost meanwhile
  return error instanceof Error && isTransient(error.cause);
}

/** Repeats an operation through an outage, which is cheaper than doing its task again. */
export async function persist<T>(operation: () => Promise<T>): Promise<T> {
  for (let warned = false; ; warned = true) {
    try {
      return await operation();
    } catch (error) {
      if (!isTransient(error)) throw error;
      if (!warned) warn(`waiting for the store: ${messageOf(error)}`);
    }
    await sleep(RETRY_PAUSE);
  }
}

/** Returns what a promise gives, or undefined once some milliseconds have passed. */
export async function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  const end = performance.now() + ms;
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    const check = () => {
      const left = end - performance.now();
      timer = left > 0 ? setTimeout(check, Math.min(left, 2 ** 31 - 1)) : void resolve(undefined); // a timer's limit
    };
    check();
  });
  try {
    return await Promise.race([promise, late]);
  } finally {
    clearTimeout(timer);
  }
}
