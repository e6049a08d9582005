/** A call has failed. `code` is one of the NATS API's, such as "unknown_thread" or "unavailable". */
export class FoldgraphError extends Error {
  override name = "FoldgraphError";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export interface TaskErrorOptions extends ErrorOptions {
  /** false means that another attempt cannot help. */
  retry?: boolean;
  /** The least wait before the next attempt. */
  retryAfterMs?: number;
  status?: number;
  body?: unknown;
}

/** Fails a task, and tells the node's `retry` and `on_error` more than another error can. */
export class TaskError extends Error {
  override name = "TaskError";

  constructor(
    message: string,
    readonly options: TaskErrorOptions = {},
  ) {
    super(message, options);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : String(error);
}

export function warn(message: string): void {
  console.error("foldgraph: %s", message);
}
