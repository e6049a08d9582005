import { randomUUID } from "node:crypto";

import type { Api, Body } from "./api.js";
import { FoldgraphError } from "./errors.js";

/** "users/alice", or ["users", "alice"]. */
export type Namespace = string | string[];

/** One revision of an item. */
export interface Item<T = unknown> {
  namespace: string[];
  key: string;
  value: T;
  revision: number;
  created_at: string;
  updated_at: string;
  writer?: Record<string, string>;
  score?: number;
}

export interface PutOptions {
  text?: string;
  vector?: number[];
  model?: string;
  /** A duration, such as "720h". */
  ttl?: string;
  ifRevision?: number;
}

export interface SearchOptions {
  filter?: Record<string, unknown>;
  vector?: number[];
  model?: string;
  limit?: number;
  offset?: number;
}

/** The items that threads share: `task.memory` and `client.memory`. */
export class Memory {
  readonly #api: Api;
  readonly #task?: Body;

  /** @internal */
  constructor(api: Api, task?: Body) {
    this.#api = api;
    this.#task = task;
  }

  /** Stores a value as an item's next revision. */
  put<T>(namespace: Namespace, key: string, value: T, options: PutOptions = {}): Promise<Item<T>> {
    return this.#call("put", { ...options, namespace, key, value });
  }

  /** Returns an item, if there is one. */
  async get<T>(namespace: Namespace, key: string): Promise<Item<T> | undefined> {
    try {
      return await this.#call("get", { namespace, key });
    } catch (error) {
      if (error instanceof FoldgraphError && error.code === "unknown_item") return undefined;
      throw error;
    }
  }

  /** Returns the items under a prefix: the most relevant first, or without a query by name. */
  search<T>(namespace: Namespace, query?: string, options: SearchOptions = {}): Promise<Item<T>[]> {
    return this.#call("search", { ...options, namespace, query });
  }

  /** Erases an item, and reports whether there was one. */
  async delete(namespace: Namespace, key: string, options: { ifRevision?: number } = {}): Promise<boolean> {
    const reply = await this.#call<{ deleted: boolean }>("delete", { ...options, namespace, key });
    return reply.deleted;
  }

  #call<T>(name: string, body: Body): Promise<T> {
    return this.#api.call(`memory.${name}`, { ...body, ...(this.#task ?? { requestId: randomUUID() }) });
  }
}
