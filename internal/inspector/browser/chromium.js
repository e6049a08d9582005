import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export function launch() {
  const candidates = process.env.PATH.split(delimiter).flatMap((directory) => NAMES.map((name) => join(directory, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("Chromium is not on PATH; install it, or set CHROMIUM to its path");
  return chromium.launch({ executablePath, args: FLAGS });
}

export function link(fragment, server = process.env.INSPECTOR) {
  return `${server}/#${new URLSearchParams({ token: process.env.TOKEN, ...fragment })}`;
}
