import type { Page } from "@playwright/test";
import { audit } from "./support/audit.ts";
import { command, hands } from "./support/hands.ts";
import { designer, drag, expect, test } from "./support/index.ts";

const SALES = "target: dw.sales\nsources:\n  o: files.orders\nmappings:\n  id: o.id\nload:\n  strategy: replace\n";

const shares = (page: Page, alias: string, text: string) =>
  expect(page.locator(`[data-outcomes="${alias}"]`)).toHaveText(text, { timeout: 45_000 });

test.beforeEach(({ project }) => {
  project.write(
    "data/orders.csv",
    "id,customer_id,placed,amount\n1,7,2024-01-15 10:00:00,5\n2,7,2024-03-02 11:30:00,50\n3,,2024-03-03 09:00:00,500\n4,9,1850-01-01 00:00:00,20\n",
  );
  project.write("data/people.csv", "id,tier,changed\n7,silver,2024-01-01\n7,gold,2024-02-01\n");
  project.write("data/sizes.csv", "size,low,high\nsmall,,10\nlarge,10,100\n");
  expect(project.cli("reverse", "files").status).toBe(0);
  project.write(
    "models/dw/customer.yaml",
    `columns:
  sk: {type: BIGINT, role: surrogate_key}
  id: {type: BIGINT, role: natural_key}
  tier: {type: VARCHAR, on_change: add_row}
  since: {type: TIMESTAMP, role: valid_from}
  until: {type: TIMESTAMP, role: valid_to}
`,
  );
  project.write(
    "interfaces/customer.yaml",
    "target: dw.customer\nsources: {p: files.people}\nmappings: {id: p.id, tier: p.tier}\nload: {strategy: dimension, changed_on: p.changed}\n",
  );
  project.write(
    "models/dw/sales.yaml",
    "columns:\n  id: BIGINT\n  customer_key: BIGINT\n  date_key: INTEGER\n  size: VARCHAR\n",
  );
  project.write("interfaces/sales.yaml", SALES);
});

for (const [way, carry] of Object.entries(hands)) {
  test.describe(way, () => {
    test.use({ hasTouch: way === "touch" });

    test("one gesture looks a dimension up and maps its key", async ({ page, project }) => {
      expect(project.cli("run", "customer").status).toBe(0);
      const ui = designer(page);
      await page.goto("/interfaces/sales");
      await carry(page, ui.datastore("dw.customer"), ui.column("o.customer_id"));
      await expect(ui.targetColumn("customer_key")).toContainText("customer.sk");
      await shares(page, "customer", "50% matched · 25% not assigned · 25% missing");
      await page.keyboard.press("Control+z");
      await expect(ui.source("customer")).toHaveCount(0);
      await expect(ui.targetColumn("customer_key")).not.toContainText("customer.sk");
    });
  });
}

test("a dimension, the dates and bands preview as they load", async ({ page, project }) => {
  expect(project.cli("setup", "--from", "2000-01-01").status).toBe(0);
  expect(project.cli("run", "customer").status).toBe(0);
  const ui = designer(page);
  await page.goto("/interfaces/sales");
  await drag(page, ui.datastore("dw.customer"), ui.targetColumn("customer_key"));
  await drag(page, ui.datastore("files.sizes"), ui.column("o.amount"));
  await drag(page, ui.column("sizes.size"), ui.targetColumn("size"));
  await drag(page, ui.column("customer.tier"), ui.target);
  await drag(page, ui.datastore("dw.dim_date"), ui.column("o.placed"));
  await shares(page, "sizes", "75% matched · 25% missing");
  await shares(page, "dim_date", "75% matched · 25% missing");

  await ui.target.click();
  await ui.expectRows([
    "1,1,20240115,small,silver",
    "2,2,20240302,large,gold",
    "3,0,20240303,null,Not assigned",
    "4,-99,-99,large,Missing",
  ]);
  await ui.save();
  expect(project.cli("run", "sales").status).toBe(0);
  expect(project.query("select * from dw.sales order by id").slice(1)).toEqual([
    "1,1,20240115,small,silver",
    "2,2,20240302,large,gold",
    "3,0,20240303,,Not assigned",
    "4,-99,-99,large,Missing",
  ]);
});

test("the palette looks up the calendar, and a dimension that isn't loaded", async ({ page, project }) => {
  project.write("models/cal.yaml", "calendar: {from: 1900-01-01, to: 2050-12-31}\n");
  const ui = designer(page);
  await page.goto("/interfaces/sales");
  await ui.targetColumn("date_key").click();
  await command(page, "look up cal.days");
  await shares(page, "days", "75% matched · 25% missing");
  await command(page, "look up dw.customer");
  await shares(page, "customer", "not loaded yet");
  await ui.target.click();
  await ui.expectRows(["1,-99,20240115", "2,-99,20240302", "3,0,20240303", "4,-99,null"]);

  await expect(ui.column("days.year")).toHaveCount(0);
  await ui.button("Show 16 more columns").press("Enter");
  await expect(ui.column("days.year")).toHaveCount(1);
  await expect(ui.button("Hide the unused columns")).toBeFocused();

  await ui.button("Run").click();
  await ui.button("Load what it needs first").click({ timeout: 45_000 });
  await expect(page.getByText("succeeded", { exact: true })).toBeVisible({ timeout: 45_000 });
  expect(project.query("select count(*) as n from dw.sales where customer_key > 0")).toEqual(["n", "2"]);
});

test("a source turns into a lookup, which the inspector edits and removes", async ({ page, project }) => {
  expect(project.cli("run", "customer").status).toBe(0);
  const ui = designer(page);
  project.write(
    "interfaces/sales.yaml",
    "target: dw.sales\nsources: {o: files.orders, c: dw.customer}\njoins: [{left: o, right: c, condition: c.id = o.customer_id}]\nmappings: {id: o.id, size: tier}\nload: {strategy: replace}\n",
  );
  await page.goto("/interfaces/sales");
  await ui.source("c").click();
  await ui.button("Turn into a lookup").click();
  await shares(page, "c", "50% matched · 25% not assigned · 25% missing");

  await page.getByRole("checkbox", { name: "Take the version as of a time" }).check();
  await expect(ui.field("As of")).toBeFocused();
  await page.keyboard.insertText("o.placed");
  await page.getByRole("combobox", { name: "Add a column to match" }).selectOption("tier");
  await expect(page.getByRole("group", { name: "Match on tier" }).getByRole("textbox")).toBeFocused();
  await page.keyboard.insertText("'gold'");
  await shares(page, "c", "25% matched · 25% not assigned · 50% missing");
  await audit(page, "lookup");
  await ui.button("Stop matching on tier").click();

  await page.getByRole("checkbox", { name: "Place a value in a band" }).check();
  await expect(ui.field("Value to place")).toBeFocused();
  await page.keyboard.insertText("o.placed");
  await page.getByRole("combobox", { name: "From", exact: true }).selectOption("since");
  await page.getByRole("combobox", { name: "Up to, not including" }).selectOption("until");
  await shares(page, "c", "50% matched · 25% not assigned · 25% missing");
  await ui.save();
  expect(project.read("interfaces/sales.yaml")).toMatch(/at: o\.placed.*value: o\.placed.*from: since.*to: until/s);

  await ui.button("Remove lookup").click();
  await expect(page.getByRole("alertdialog")).toContainText("`size` loses its mapping");
  await ui.button("Delete anyway").click();
  await expect(ui.source("c")).toHaveCount(0);
});
