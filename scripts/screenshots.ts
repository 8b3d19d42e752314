import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "@playwright/test";
import { initProject } from "../e2e/support/project.ts";
import { serve } from "../e2e/support/server.ts";
import { findBrowser } from "./browser.ts";
import { root } from "./paths.ts";

/** Photographs the example project for the README and the manual. */
export async function takeScreenshots(): Promise<void> {
  const browser = await chromium.launch({ executablePath: findBrowser() });
  const parent = mkdtempSync(join(tmpdir(), "starwright-"));
  let stop = async () => {};
  try {
    const project = initProject(join(parent, "retail"), true);
    project.cli("run");
    const server = await serve(project);
    stop = server.stop;
    const page = await browser.newPage({ viewport: { width: 1440, height: 780 } });
    await page.goto(`${server.url}/interfaces/fact_sales?select=target&column=amount`);
    await page.locator("[aria-busy=false] [data-preview] td").first().waitFor({ timeout: 60_000 });
    await page.getByText(/^keeps /).waitFor();
    await page.waitForFunction(() => !document.querySelector("[aria-busy=true], .stop"));
    await page.screenshot({ path: join(root, "docs/images/designer.png"), animations: "disabled" });
  } finally {
    await browser.close();
    await stop();
    rmSync(parent, { recursive: true, force: true });
  }
}
