export { Client } from "./client.js";
export type { CallOptions, Checkpoint, Interrupt, Result, WaitOptions } from "./client.js";
export { FoldgraphError, TaskError } from "./errors.js";
export { ExactNumber } from "./json.js";
export type { Item, Memory, Namespace } from "./memory.js";
export type { Options } from "./settings.js";
export { Command, Interrupted } from "./task.js";
export type { Send, Task, TaskFunction, Usage, Values } from "./task.js";
export { Worker } from "./worker.js";
