import { basename, dirname } from "node:path";
import { expect, test } from "@playwright/test";
import { audit } from "../support/audit.ts";
import { designer } from "../support/designer.ts";
import { serveFiles } from "../support/static.ts";

const site = process.env.STARWRIGHT_SITE ?? "";

test.use({ viewport: { width: 1280, height: 720 } });

test("in a folder of a plain host, the bare site offers the example to explore and preview", async ({ page }) => {
  const host = await serveFiles(dirname(site));
  const [start, strays, ui] = [`${host.url}/${basename(site)}/`, [] as string[], designer(page)];
  page.context().on("request", (request) => request.url().startsWith(start) || strays.push(request.url()));
  page.context().on("response", (response) => response.status() < 400 || strays.push(response.url()));
  page.on("pageerror", (error) => strays.push(String(error)));
  try {
    await page.goto(start);
    await audit(page, "start");
    await page.getByRole("link", { name: /^fact_sales/ }).click();
    await expect(ui.preview.locator("tbody tr").first()).toBeVisible({ timeout: 45_000 });
    const { hash } = new URL(page.url());
    await page.getByRole("link", { name: "SQL", exact: true }).click();
    await expect(page.getByRole("group", { name: "SQL" })).toContainText("INSERT INTO");
    // From here on, pages are left while they still download.
    expect(strays).toEqual([]);

    await page.getByRole("link", { name: "Explore the example" }).click();
    await expect(page).toHaveURL(start);
    const other = await page.context().newPage();
    await other.goto(start + hash, { waitUntil: "commit" });
    await expect(other.getByRole("heading", { level: 1 })).toHaveText("fact_sales");
    await page.goto(`${start}shared`, { waitUntil: "commit" });
    await expect(page).toHaveURL(start);
  } finally {
    host.stop();
  }
});
