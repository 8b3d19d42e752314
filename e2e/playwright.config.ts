import { join } from "node:path";
import { defineConfig } from "@playwright/test";
import { testBrowser } from "../scripts/browser.ts";
import { target } from "../scripts/paths.ts";

export default defineConfig({
  outputDir: join(target, "e2e"),
  fullyParallel: true,
  workers: 2,
  // A test that passes only sometimes has found a bug.
  retries: 0,
  forbidOnly: Boolean(process.env.CI),
  timeout: 90_000,
  // The first preview waits for DuckDB to compile in the browser.
  expect: { timeout: 15_000 },
  reporter: "list",
  use: {
    viewport: { width: 1440, height: 780 },
    actionTimeout: 15_000,
    screenshot: "only-on-failure",
    launchOptions: testBrowser(),
  },
});
