import { designer, expect, test } from "./support/index.ts";

test.use({ example: true, viewport: { width: 1280, height: 720 } });

test.beforeEach(({ project }) => expect(project.cli("run").status).toBe(0));

test.describe("without previews", () => {
  test.use({ previews: false });

  test("two clicks say why an order isn't in the warehouse", async ({ page }) => {
    const ui = designer(page);
    await page.goto("/models/shop/orders");
    await ui.preview.getByRole("row", { name: /10007/ }).click();
    await ui.button("Trace this row").click();
    const sales = page.getByRole("region", { name: "Where it goes, through fact_sales" });
    await expect(sales.locator("[data-verdict=stopped]")).toContainText("o.status <> 'void' drops 3 rows");
    await expect(page.getByRole("dialog")).toContainText("data/orders_2024.csv:8");
    await expect(page.getByRole("region", { name: /fact_orders/ })).toContainText("dw.fact_orders has it");
    await sales.getByRole("link", { name: "Filter" }).click();
    await expect(ui.field("Condition")).toBeVisible();
    await expect(page.getByRole("dialog")).toHaveCount(0);
  });

  test("a row is found by its key, and followed from table to table", async ({ page }) => {
    const [ui, dialog] = [designer(page), page.getByRole("dialog")];
    await page.goto("/models/dw/large_orders");
    await ui.button("Trace a row").click();
    await ui.enter("Value", "1");
    await expect(dialog).toContainText("No row has that");
    await ui.enter("Value", "10005");
    const facts = dialog.getByRole("listitem").filter({ hasText: "dw.fact_sales gives 3 rows" });
    await facts.getByRole("button", { name: "Trace it" }).first().click();
    const made = page.getByRole("region", { name: "Where it came from, through fact_sales" });
    await expect(made).toContainText(/data\/orders_2024.csv:6.*data\/order_lines.parquet row \d+.*Copper Deli/s);
    await ui.button("Back").click();
    await expect(facts).toBeVisible();
  });

  test("a reject shows its source rows, and what its lookup found", async ({ page }) => {
    await page.goto("/interfaces/fact_sales?tab=rejects");
    await page
      .getByRole("row", { name: /TEA-099/ })
      .getByRole("button", { name: "Trace" })
      .click();
    await expect(page.getByRole("dialog").getByRole("listitem")).toContainText([
      "data/orders_since_2025.csv:277",
      "data/order_lines.parquet row 1924",
      /finds a match.*Harbour Kitchen/s,
      "has rejected it",
    ]);
  });
});

test("a row of the preview is traced back from the target, and on from a source", async ({ page }) => {
  const [ui, dialog] = [designer(page), page.getByRole("dialog")];
  await page.goto("/interfaces/dim_product");
  await ui.preview.getByRole("row", { name: /COF-004/ }).click({ timeout: 45_000 });
  await ui.button("Trace this row").click();
  await expect(dialog).toContainText(/Where it came from.*data\/products.csv:5.*dw.dim_product has it/s);
  await ui.button("Close").click();
  await ui.source("p").click();
  await expect(ui.preview).toContainText("p.price");
  await ui.preview.getByRole("row", { name: /COF-003/ }).click();
  await ui.button("Trace this row").click();
  await expect(dialog).toContainText(/data\/products.csv:4.*Where it goes.*dw.dim_product has it/s);
});
