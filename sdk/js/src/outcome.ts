// Turns what a function has returned or thrown into a write.

import { inspect } from "node:util";

import { messageOf, TaskError, warn } from "./errors.js";
import { encode, encodeMembers, join, type Members, typeName } from "./json.js";
import { Command, type Send, type Task, type TaskFunction } from "./task.js";

const MAX_MESSAGE = 16 << 10; // of an error's message, its stack included

/** Runs a task's function. It never throws: a value that does not fit is the task's failure. */
export async function writeOf(task: Task, run: TaskFunction): Promise<Members> {
  let write: () => Members;
  try {
    const result = await run(task);
    write = () => returned(task, result);
  } catch (error) {
    write = () => thrown(task, error);
  }
  try {
    return task.question ? encodeMembers(task.question) : write();
  } catch (error) {
    return failure(task, "bad_value", `${run.name || "the function"} gave a bad value: ${messageOf(error)}`);
  }
}

/** Logs a failure, and returns its write. */
export function failure(
  task: { node: string; thread: string; signal?: AbortSignal },
  code: string,
  message: string,
  details: object = {},
): Members {
  if (!task.signal?.aborted) warn(`the node ${task.node} failed on the thread ${inspect(task.thread)}: ${message}`);
  return { error: join(encodeMembers({ code, message: message.slice(0, MAX_MESSAGE).toWellFormed(), ...details })) };
}

function thrown(task: Task, error: unknown): Members {
  if (!(error instanceof TaskError)) return failure(task, "node_error", describe(error));
  const { retry, retryAfterMs, status, body } = error.options;
  const details = { retry: Boolean(retry ?? true), retry_after_ms: whole(retryAfterMs), status: whole(status), body };
  return failure(task, "node_error", describe(error), details);
}

/** Leaves out an error's other properties: an HTTP client's hold its request's credentials, and this is stored. */
function describe(error: unknown, causes = 5): string {
  if (!(error instanceof Error)) return typeof error === "string" ? error : inspect(error, { depth: 0 });
  const text = error.stack?.includes(error.message) ? error.stack : `${error}\n${error.stack ?? ""}`;
  return error.cause && causes > 0 ? `${text}\nCaused by: ${describe(error.cause, causes - 1)}` : text;
}

function returned(task: Task, result: unknown): Members {
  if (result instanceof Command) return commanded(result.parts);
  if (!task.call) return commanded({ update: result ?? {} });
  const value = encode(result ?? null, "result");
  return value.startsWith("{") ? { update: value } : { result: value };
}

function commanded({ update = {}, goto = [], usage }: Command["parts"]): Members {
  const write: Members = { update: encode(update, "update") };
  if (!write.update.startsWith("{")) {
    throw new TypeError(`the update is of type ${typeName(update)}; return an object of the fields to write`);
  }
  const targets = [goto].flat();
  if (targets.length > 0) write.goto = `[${targets.map(target).join(",")}]`;
  if (usage) {
    const texts = { model: String(usage.model ?? ""), finish_reason: String(usage.finish_reason ?? "") };
    const counts = { input_tokens: whole(usage.input_tokens), output_tokens: whole(usage.output_tokens) };
    write.usage = encode({ ...texts, ...counts }, "usage");
  }
  return write;
}

function target(given: string | Send): string {
  if (typeof given === "string") return encode(given, "goto");
  if (typeof given?.node === "string") return join(encodeMembers({ node: given.node, input: given.input }));
  throw new TypeError(`goto has ${inspect(given, { depth: 0 })}; give a node's name, or { node, input }`);
}

/** The engine would ignore a write with a fraction where it wants an integer. */
function whole(number = 0): number {
  return Math.ceil(number);
}
