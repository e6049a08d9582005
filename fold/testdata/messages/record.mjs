// Adds to each case on standard input what JavaScript gives, where that differs from Python. See README.md.
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { messagesStateReducer } from "@langchain/langgraph";

/**
 * @param {any} message
 * @returns {Record<string, unknown>}
 */
function describe(message) {
  const { type, content, id, name, tool_call_id, tool_calls, additional_kwargs } = message;
  const fields = {
    type, content, id: id.length > 30 ? "new" : id, name, tool_call_id, tool_calls,
    openai_role: additional_kwargs.__openai_role__,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null && !isDeepStrictEqual(value, [])));
}

/**
 * @param {any[]} writes
 * @returns {Record<string, unknown>[] | "refused"}
 */
function result(writes) {
  /** @type {any[]} */
  let state = [];
  try {
    for (const write of structuredClone(writes)) state = messagesStateReducer(state, write);
  } catch {
    return "refused";
  }
  return state.map(describe);
}

for (const line of readFileSync(0, "utf8").trim().split("\n")) {
  const recorded = JSON.parse(line);
  const javascript = result(recorded.writes);
  console.log(JSON.stringify(isDeepStrictEqual(javascript, recorded.python) ? recorded : { ...recorded, javascript }));
}
