import { designer, expect, test } from "./support/index.ts";

test.use({ example: true });

test("the example runs from the overview, and each interface draws and previews", async ({ page }) => {
  const ui = designer(page);
  await page.goto("/");
  await ui.button("Run all").click();
  await expect(page).toHaveURL(/\/runs\/1$/);
  const tree = page.getByRole("navigation");
  await expect(tree.getByText("loaded").first()).toBeVisible({ timeout: 45_000 });
  for (const link of await tree.locator("a[href^='/interfaces/']").all()) {
    await link.click();
    await expect(ui.target).toBeInViewport();
    await expect(ui.preview.locator("tbody tr").first()).toBeVisible({ timeout: 45_000 });
  }
  await page.getByRole("link", { name: "Flow" }).click();
  await page.locator("[data-node*=source]").first().click();
  await expect(page).toHaveURL(/tab=flow&select=source/);
});
