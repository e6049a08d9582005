// Finds the server and its credentials, in the order that the commands do.

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

import { FoldgraphError, messageOf } from "./errors.js";

/** How to reach the store. An option beats its variable, and a variable beats the context. */
export interface Options {
  /** NATS_URL; several have commas between them. */
  url?: string;
  /** NATS_CONTEXT: the name or the file of a context of the nats CLI. */
  context?: string;
  /** FOLDGRAPH_DATA: without a URL, the directory that `engine serve` has open. */
  data?: string;
  /** FOLDGRAPH_NAMESPACE */
  namespace?: string;
  /** NATS_TOKEN */
  token?: string;
  /** NATS_USER */
  user?: string;
  /** NATS_PASSWORD */
  password?: string;
  /** NATS_CREDS, a file. */
  creds?: string;
  /** NATS_NKEY, a file. */
  nkey?: string;
  /** NATS_CA, a file. */
  ca?: string;
  /** NATS_CERT, a file. */
  cert?: string;
  /** NATS_KEY, a file. */
  key?: string;
  tlsFirst?: boolean;
  inboxPrefix?: string;
  jetstreamDomain?: string;
}

export type Settings = Options & { url: string; namespace: string };

const FILES = ["creds", "nkey", "ca", "cert", "key"] as const;
const NATS_VARIABLES = ["url", "context", "token", "user", "password", ...FILES] as const;

/** Returns the options with what the environment adds. */
export function resolve(options: Options): Settings {
  const found: Options = {};
  for (const name of NATS_VARIABLES) found[name] = process.env[`NATS_${name.toUpperCase()}`];
  if (options.context) delete found.url;
  let settings: Options = { ...withoutEmpty(found), ...withoutEmpty(options) };
  if (options.data || !(settings.url || settings.context)) {
    settings = ofDirectory(options.data || process.env.FOLDGRAPH_DATA || ".foldgraph");
  } else if (settings.context) {
    settings = { ...ofContext(settings.context), ...settings };
  }
  if (!settings.url) throw wrongCall(`the NATS context "${settings.context}" has no URL; set NATS_URL`);
  if (!settings.cert !== !settings.key) throw wrongCall("NATS_CERT and NATS_KEY go together; give both");
  for (const name of FILES) {
    const path = settings[name]?.replace(/^~(?=\/)/, homedir());
    if (path && !existsSync(path)) throw wrongCall(`NATS_${name.toUpperCase()}: there is no file ${path}`);
    settings[name] = path;
  }
  const namespace = options.namespace || process.env.FOLDGRAPH_NAMESPACE || "fg";
  return { ...settings, url: settings.url, namespace: namespace.toLowerCase() };
}

function withoutEmpty(options: Options): Options {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value));
}

function wrongCall(message: string): FoldgraphError {
  return new FoldgraphError("wrong_call", message);
}

function ofDirectory(directory: string): Options {
  try {
    const owner = JSON.parse(readFileSync(join(directory, "foldgraph.owner"), "utf8"));
    const stored = JSON.parse(readFileSync(join(directory, "foldgraph.json"), "utf8"));
    return { url: `nats://${owner.address}`, token: stored.token };
  } catch {
    const fix = "start `engine serve` there, or set NATS_URL and NATS_TOKEN";
    throw new FoldgraphError("unavailable", `nothing serves the store in ${directory}; ${fix}`);
  }
}

function ofContext(name: string): Options {
  const named = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "nats", "context", `${name}.json`);
  try {
    const saved = JSON.parse(readFileSync(name.endsWith(".json") && existsSync(name) ? name : named, "utf8"));
    const { tls_first: tlsFirst, inbox_prefix: inboxPrefix, jetstream_domain: jetstreamDomain } = saved;
    return withoutEmpty({ ...saved, tlsFirst, inboxPrefix, jetstreamDomain });
  } catch (error) {
    throw wrongCall(`cannot read the NATS context "${name}": ${messageOf(error)}`);
  }
}
