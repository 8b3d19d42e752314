import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium, type Page } from "@playwright/test";
import { initProject } from "../e2e/support/project.ts";
import { serve } from "../e2e/support/server.ts";
import { followTutorial } from "../e2e/support/tutorial.ts";
import { findBrowser } from "./browser.ts";
import { root } from "./paths.ts";

/** Photographs the example project for the README, and the tutorial as it is followed. */
export async function takeScreenshots(): Promise<void> {
  const browser = await chromium.launch({ executablePath: findBrowser() });
  const parent = mkdtempSync(join(tmpdir(), "starwright-"));
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 780 } });
    page.setDefaultTimeout(60_000);
    await showExample(page, join(parent, "retail"));
    await followTutorial(page, parent, (name) => photograph(page, `tutorial-${name}`));
  } finally {
    await browser.close();
    rmSync(parent, { recursive: true, force: true });
  }
}

async function showExample(page: Page, folder: string): Promise<void> {
  const project = initProject(folder, true);
  project.cli("run");
  const server = await serve(project);
  try {
    await page.goto(`${server.url}/interfaces/fact_sales?select=target&column=amount`);
    await page.locator("[aria-busy=false] [data-preview] td").first().waitFor();
    await page.getByText(/^keeps /).waitFor();
    await photograph(page, "designer");
  } finally {
    await server.stop();
  }
}

async function photograph(page: Page, name: string): Promise<void> {
  await page.mouse.move(0, 0);
  await page.waitForFunction(() => !document.querySelector("[aria-busy=true], .stop"));
  await page.screenshot({ path: join(root, `docs/images/${name}.png`), animations: "disabled" });
}
