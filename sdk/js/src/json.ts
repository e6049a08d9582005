// JSON that keeps a number's digits, and that says where a value does not fit.

import { randomUUID } from "node:crypto";

const MAX_DEPTH = 200; // the engine's limit

/** A number that a JavaScript number would change, such as a 64-bit ID. It is written with all its digits. */
export class ExactNumber {
  readonly text: string;

  constructor(value: string | bigint) {
    this.text = String(value);
    if (!/^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(this.text)) {
      throw new TypeError(`${JSON.stringify(this.text)} is not a number`);
    }
  }

  toString(): string {
    return this.text;
  }

  /** The nearest number, for comparisons and arithmetic. */
  valueOf(): number {
    return Number(this.text);
  }

  /** JSON.stringify can keep the digits only as a string. */
  toJSON(): string {
    return this.text;
  }
}

/** Parses JSON. Node 20's parser does not show a number's text, so long ones pass through it as marked strings. */
export function decode<T>(text: string): T {
  let mark = "";
  let inString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]{15,}|-?\d[\d.]{0,15}[eE][+-]?\d{3,}/g, (token) => {
    if (token === '"') inString = !inString;
    if (inString || token === '"' || digitsOf(token) === digitsOf(String(Number(token)))) return token;
    mark ||= randomUUID();
    return `"${mark}${token}"`;
  });
  const revive = (_: string, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? new ExactNumber(value.slice(mark.length)) : value;
  return JSON.parse(marked, mark ? revive : undefined);
}

function digitsOf(number: string): string {
  return number.replace(/[eE].*|\D/g, "").replace(/^0+|0+$/g, "");
}

/** Returns a value as JSON. Where JSON.stringify would drop or change a part, it throws, and calls it by the name. */
export function encode(value: unknown, name: string): string {
  const path: (string | number)[] = [];

  function refuse(problem: string): never {
    const place = name + path.map((key) => `[${JSON.stringify(key)}]`).join("");
    throw new TypeError(`${place.slice(0, 200)} ${problem}`);
  }

  function quote(text: string): string {
    return text.isWellFormed() ? JSON.stringify(text) : refuse("has a lone surrogate, which UTF-8 cannot hold");
  }

  function member(key: string | number, item: unknown): string {
    path.push(key);
    const text = any(item);
    path.pop();
    return text;
  }

  function any(given: unknown): string {
    if (given instanceof ExactNumber) return given.text;
    if (given instanceof Date && Number.isNaN(given.getTime())) refuse("is an Invalid Date; use null");
    const item = hasToJSON(given) ? given.toJSON() : given;
    if (typeof item === "string") return quote(item);
    if (item === null || typeof item === "boolean" || Number.isFinite(item)) return String(item);
    if (item === undefined || typeof item === "number") refuse(`is ${item}, which JSON cannot hold; use null`);
    if (typeof item === "bigint") refuse("is a BigInt, which JSON cannot hold; use new ExactNumber(value)");
    if (path.length === MAX_DEPTH) refuse(`holds itself, or is nested more than ${MAX_DEPTH} deep`);
    if (Array.isArray(item)) return `[${Array.from(item, (each, index) => member(index, each)).join(",")}]`;
    if (typeName(item) !== "Object") {
      refuse(`is of type ${typeName(item)}, which JSON cannot hold; convert it to an object, array or string`);
    }
    const members = Object.entries(item).map(([key, each]) => `${quote(key)}:${member(key, each)}`);
    return `{${members.join(",")}}`;
  }

  return any(value);
}

function hasToJSON(value: unknown): value is { toJSON(): unknown } {
  return typeof value === "object" && value !== null && "toJSON" in value && typeof value.toJSON === "function";
}

/** Returns "Object", "Array", "Set", "String" and so on. */
export function typeName(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** An object's members, each as JSON. */
export type Members = Record<string, string>;

/** Encodes each member as a value of its own, and leaves out those that are undefined. */
export function encodeMembers(members: object): Members {
  const given = Object.entries(members).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([key, value]) => [key, encode(value, key)]));
}

export function join(members: Members): string {
  const parts = Object.entries(members).map(([key, value]) => `${JSON.stringify(key)}:${value}`);
  return `{${parts.join(",")}}`;
}
