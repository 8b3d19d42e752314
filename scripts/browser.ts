import { createInterface } from "node:readline/promises";
import { chromium } from "@playwright/test";
import { attempt, Failure, isExecutable, npmTool, run, say, which } from "./shell.ts";

const MAC_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

const INSTALLERS = {
  "apt-get": "apt-get update && apt-get install -y chromium",
  dnf: "dnf install -y chromium",
  pacman: "pacman -S --needed --noconfirm chromium",
  zypper: "zypper install -y chromium",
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

export async function ensureBrowser(): Promise<void> {
  if (findBrowser()) return;
  say("found no Chromium or Chrome; downloading Playwright's");
  if (!(await attempt(npmTool("playwright"), ["install", "--no-shell", "chromium"]))) await installFromSystem();
  if (!findBrowser()) {
    throw new Failure("the browser tests need Chromium or Chrome. Install one, or set STARWRIGHT_BROWSER to its path.");
  }
}

async function installFromSystem(): Promise<void> {
  const command = Object.entries(INSTALLERS).find(([manager]) => which(manager))?.[1];
  if (!command) return;
  if (process.getuid?.() === 0) {
    say(`the download failed; running \`${command}\``);
    await run("sh", ["-c", command], { DEBIAN_FRONTEND: "noninteractive" });
  } else if (await confirm(`The download failed. Run \`${command}\` with sudo?`)) {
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
