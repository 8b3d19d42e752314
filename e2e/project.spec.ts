import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { designer, expect, test } from "./support/index.ts";

test.use({ example: true, previews: false });

async function rename(page: Page, noun: string, name: string) {
  const ui = designer(page);
  await ui.button(`Rename ${noun}`).click();
  await ui.field("New name").fill(name);
  await page.keyboard.press("Enter");
}

test("a rename rewrites what uses the name, and the address follows it and its undo", async ({ page, project }) => {
  const ui = designer(page);
  await page.goto("/interfaces/order_totals");
  await rename(page, "interface", "fact_sales");
  await expect(page.getByRole("dialog")).toContainText("taken");
  await ui.field("New name").fill("totals");
  await ui.button("Rename").click();
  await expect(page).toHaveURL("/interfaces/totals");
  await ui.button("Undo").click();
  await expect(page).toHaveURL("/interfaces/order_totals");
  await ui.button("Redo").click();
  await ui.datastore("shop.orders").click();
  await rename(page, "datastore", "purchases");
  await expect(page).toHaveURL("/models/shop/purchases");
  await page.getByRole("banner").getByRole("link", { name: "shop" }).click();
  await rename(page, "model", "store");
  await expect(page).toHaveURL("/models/store");
  await ui.save();
  expect(project.read("interfaces/fact_sales.yaml")).toContain("o: store.purchases");
  expect(project.read("interfaces/large_orders.yaml")).toContain("t: totals");
  expect(project.exists("models/shop/orders.yaml")).toBe(false);
  expect(project.cli("run").status).toBe(0);
});

test("a delete first shows what would break", async ({ page, project }) => {
  const [ui, dialog] = [designer(page), page.getByRole("dialog")];
  await page.goto("/models/dw/fact_sales");
  await page.getByRole("row", { name: "amount", exact: true }).getByLabel("Remove column").click();
  await expect(dialog).toContainText("interfaces/sales_by_month.yaml");
  await expect(dialog).toContainText("`fact_sales` loses its mapping");
  await page.keyboard.press("Escape");
  await ui.button("Delete datastore").click();
  await expect(dialog).toContainText("interfaces/order_totals.yaml");
  await ui.button("Cancel").click();
  await expect(ui.button("Delete datastore")).toBeFocused();
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();

  await page.goto("/interfaces/large_orders");
  await ui.button("Delete interface").click();
  await expect(dialog).toContainText("Nothing else would break");
  await ui.button("Delete").click();
  await expect(page).toHaveURL("/");
  await page.getByRole("navigation").getByRole("link", { name: "shop", exact: true }).click();
  await ui.button("Delete model").click();
  await ui.button("Delete anyway").click();
  await expect(page.getByRole("heading", { name: "Problems" })).toBeVisible();
  await ui.save();
  for (const file of ["interfaces/large_orders", "models/shop", "models/shop/orders"]) {
    expect(project.exists(`${file}.yaml`)).toBe(false);
  }
});

test("columns are reordered from the keyboard, and keep their comments", async ({ page, project }) => {
  project.write("models/dw/plain.yaml", "columns:\n  a: INTEGER\n  b: INTEGER\n  c: INTEGER # last\n");
  await page.goto("/models/dw/plain");
  await page.getByRole("row", { name: "c", exact: true }).getByLabel("Move up").click();
  await page.keyboard.press("Enter");
  await designer(page).save();
  expect(project.read("models/dw/plain.yaml")).toBe("columns:\n  c: INTEGER # last\n  a: INTEGER\n  b: INTEGER\n");
});

test("lineage leads from the inspector to a datastore, and on to the overview", async ({ page }) => {
  const links = (name: string) => page.getByRole("list", { name }).getByRole("link");
  await page.goto("/interfaces/fact_sales");
  await designer(page).targetColumn("amount").click();
  await expect(links("Comes from")).toHaveText(["shop.order_lines.quantity", "shop.order_lines.price"]);
  await links("Goes to").getByText("dw.large_orders.total").click();
  await expect(links("Comes from")).toHaveText(["dw.fact_sales.amount"]);
  await page.getByRole("link", { name: "Trace it" }).click();
  const marked = page.locator("g.marked > text:first-of-type");
  const path = ["shop.order_lines", "dw.fact_sales", "dw.large_orders", "order_totals"];
  await expect(marked).toHaveText(path);
  await page.getByLabel("Column to trace").selectOption("customer");
  await expect(marked).toContainText(["shop.customers"]);
  await marked.getByText("dw.dim_customer", { exact: true }).click();
  await expect(page).toHaveURL("/interfaces/dim_customer");
});

test("the flow selects, zooms, fills with counts and exports", async ({ page, project }) => {
  expect(project.cli("run", "dim_customer", "dim_product").status).toBe(0);
  const [ui, flow] = [designer(page), page.getByRole("group", { name: "Flow of fact_sales" })];
  await page.goto("/interfaces/fact_sales?tab=flow");
  await flow.locator("[data-node*=join]").click();
  await expect(page).toHaveURL(/tab=flow&select=join/);
  await expect(flow.locator("g.marked")).toContainText("inner join");
  await ui.button("Zoom in").click();
  await ui.button("Zoom in").click();
  await expect(flow).not.toBeInViewport({ ratio: 1 });
  await ui.button("Fit").click();
  await expect(flow).toBeInViewport({ ratio: 1 });
  await ui.button("Run").click();
  await expect(flow).toContainText(/\d inserted/, { timeout: 45_000 });
  const [download] = await Promise.all([page.waitForEvent("download"), ui.button("Export SVG").click()]);
  expect(download.suggestedFilename()).toBe("flow_of_fact_sales.svg");
  const parsed = (svg: string) => new DOMParser().parseFromString(svg, "image/svg+xml").documentElement.textContent;
  expect(await page.evaluate(parsed, readFileSync(await download.path(), "utf8"))).toMatch(/inner join.*inserted/s);
});
