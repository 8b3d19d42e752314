import { expect, type Page, test } from "@playwright/test";
import axe from "axe-core";

/** The rules whose outcome depends on the theme. */
const OF_COLOUR = ["color-contrast", "link-in-text-block"];

/** Checks what is on screen in both themes. With STARWRIGHT_PICTURES set, the test's results get a picture of each. */
export async function audit(page: Page, name: string) {
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0, { timeout: 45_000 });
  if (!(await page.evaluate(() => "axe" in window))) {
    await page.evaluate(`${axe.source};undefined`);
    // What is being refreshed fades on purpose, and a refresh may begin at any moment of the check.
    await page.evaluate(() => {
      // A page's content security policy may refuse a style element.
      const sheet = new CSSStyleSheet();
      sheet.replaceSync("[aria-busy] { opacity: 1 !important; }");
      document.adoptedStyleSheets = [sheet];
    });
  }
  for (const [colorScheme, runOnly] of [["dark", OF_COLOUR], ["light"]] as ["dark" | "light", string[]?][]) {
    await page.emulateMedia({ colorScheme });
    if (process.env.STARWRIGHT_PICTURES)
      await page.screenshot({ path: test.info().outputPath(`${name}-${colorScheme}.png`) });
    expect.soft(await page.evaluate(violations, runOnly), `${name}, ${colorScheme}`).toEqual([]);
  }
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  expect.soft(overflow, `${name}, too wide by`).toBeLessThanOrEqual(0);
}

/** Runs in the page. */
async function violations(runOnly?: string[]): Promise<string[]> {
  const { run } = Reflect.get(window, "axe") as typeof axe;
  const found = await run({ resultTypes: ["violations"], ...(runOnly && { runOnly }) });
  return found.violations.flatMap(({ id, nodes }) => nodes.map((it) => `${id}: ${it.html} ${it.failureSummary}`));
}
