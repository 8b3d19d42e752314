import { createInterface } from "node:readline/promises";
import { chromium, type LaunchOptions } from "@playwright/test";
import { attempt, Failure, isExecutable, npmTool, run, say, which } from "./shell.ts";

const MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";
const MAC_FIREFOX = "/Applications/Firefox.app/Contents/MacOS/firefox";

const CHROMIUM_INSTALLERS = {
  "apt-get": "apt-get update && apt-get install -y chromium && (apt-get install -y chromium-headless-shell || true)",
  dnf: "dnf install -y chromium",
  pacman: "pacman -S --needed --noconfirm chromium",
  zypper: "zypper install -y chromium",
};

const FIREFOX_INSTALLERS = {
  "apt-get": "apt-get update && apt-get install -y firefox-esr",
  dnf: "dnf install -y firefox",
  pacman: "pacman -S --needed --noconfirm firefox",
  zypper: "zypper install -y MozillaFirefox",
};

export function findBrowser(): string | undefined {
  const chosen = process.env.STARWRIGHT_BROWSER;
  if (chosen) {
    const path = isExecutable(chosen) ? chosen : which(chosen);
    if (!path) throw new Failure(`STARWRIGHT_BROWSER is ${chosen}, which is not a program`);
    return path;
  }
  return (
    which("chromium", "chromium-browser", "google-chrome", "google-chrome-stable") ??
    [MAC_CHROME, chromium.executablePath()].find(isExecutable)
  );
}

const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** The browser as users have it, for what is measured. */
export function usualBrowser(): LaunchOptions {
  return { executablePath: findBrowser(), args: QUIET };
}

/**
 * A test's page lives for seconds, so optimising its wasm and collecting its garbage never pay. Debian's headless shell
 * is the same engine without a window, whose toolbar would start two more processes for each test.
 */
export function testBrowser(): LaunchOptions {
  const shell = process.env.STARWRIGHT_BROWSER ? undefined : which("chromium-headless-shell");
  const engine = "--js-flags=--liftoff-only --min-semi-space-size=32 --initial-old-space-size=256";
  return { executablePath: shell ?? findBrowser(), args: [...QUIET, engine] };
}

export async function ensureBrowser(): Promise<void> {
  if (findBrowser()) return;
  say("found no Chromium or Chrome; downloading Playwright's");
  if (!(await attempt(npmTool("playwright"), ["install", "--no-shell", "chromium"])))
    await install(CHROMIUM_INSTALLERS, "the download failed");
  if (!findBrowser()) {
    throw new Failure("the browser tests need Chromium or Chrome. Install one, or set STARWRIGHT_BROWSER to its path.");
  }
}

export function findFirefox(): string | undefined {
  return which("firefox-esr", "firefox") ?? [MAC_FIREFOX].find(isExecutable);
}

export async function ensureFirefox(): Promise<void> {
  if (!findFirefox()) await install(FIREFOX_INSTALLERS, "found no Firefox");
  if (!findFirefox())
    throw new Failure("the browser tests need Firefox too. Install it as `firefox` or `firefox-esr`.");
}

async function install(installers: Record<string, string>, reason: string): Promise<void> {
  const command = Object.entries(installers).find(([manager]) => which(manager))?.[1];
  if (!command) return;
  if (process.getuid?.() === 0) {
    say(`${reason}; running \`${command}\``);
    await run("sh", ["-c", command], { DEBIAN_FRONTEND: "noninteractive" });
  } else if (await confirm(`${reason}. Run \`${command}\` with sudo?`)) {
    await run("sudo", ["sh", "-c", command]);
  }
}

async function confirm(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`x: ${question} [y/N] `);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}
