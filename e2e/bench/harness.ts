// A benchmark is a file NAME.bench.ts here, whose default export is a `Benchmark`.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Browser, Page } from "@playwright/test";
import { initProject, type Outcome, type Project } from "../support/project.ts";
import { serve } from "../support/server.ts";

/** A ratio or a size, which means the same on any machine, and the most that it should be, or the least. */
export type Figure = { what: string; value: number; reach?: number; isLeast?: true; unit: "×" | "MB"; detail: string };

export type Benchmark = (bench: Bench) => Promise<Figure[]> | Figure[];

/** Gives a benchmark what it asks for, and clears it away afterwards. No browser starts unless one is asked for. */
export class Bench {
  private readonly undo: (() => unknown)[] = [];
  private browser?: Browser;

  /** An empty one. */
  folder(): string {
    const folder = mkdtempSync(join(tmpdir(), "starwright-"));
    this.undo.push(() => rmSync(folder, { recursive: true, force: true }));
    return folder;
  }

  /** `project.cli(…)` runs the binary on it. */
  project({ example = false } = {}): Project {
    const project = initProject(join(this.folder(), "project"), example);
    project.patience = 900_000;
    return project;
  }

  /** Gives the server's address. */
  async serve(project: Project): Promise<string> {
    const server = await serve(project);
    this.undo.push(server.stop);
    return server.url;
  }

  /** A page with an empty cache. */
  async page(): Promise<Page> {
    this.browser ??= await this.launch();
    const page = await this.browser.newPage({ viewport: { width: 1440, height: 780 } });
    page.setDefaultTimeout(180_000);
    // tsx wraps each named function in a call of this, also those that are sent to the page.
    await page.addInitScript("globalThis.__name = (named) => named");
    return page;
  }

  private async launch(): Promise<Browser> {
    const { chromium } = await import("@playwright/test");
    const { ensureBrowser, usualBrowser } = await import("../../scripts/browser.ts");
    await ensureBrowser();

    const browser = await chromium.launch(usualBrowser());
    this.undo.push(() => browser.close());
    return browser;
  }

  async close(): Promise<void> {
    for (const step of this.undo.toReversed()) await step();
  }
}

export function percentile(values: number[], share: number): number {
  const value = values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
  if (value === undefined) throw new Error("nothing was measured");
  return value;
}

export const median = (values: number[]) => percentile(values, 0.5);

/** Milliseconds that a command takes. One that fails measures nothing. */
export function timed(command: () => Outcome): number {
  const start = performance.now();
  const { status, stdout, stderr } = command();
  if (status !== 0) throw new Error(`the command failed:\n${stdout}${stderr}`);
  return performance.now() - start;
}

export const ms = (value: number) => `${value.toFixed(value < 100 ? 1 : 0)} ms`;

export const range = (count: number) => Array.from({ length: count }, (_, index) => index);

/** Resolves once the preview has rows and the worker has nothing left to do. */
export async function settled(page: Page): Promise<void> {
  await page.locator("[data-preview] td").first().waitFor();
  await page.waitForFunction(() => !document.querySelector("[aria-busy=true], .stop"));
}
