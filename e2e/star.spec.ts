import type { Page } from "@playwright/test";
import { audit } from "./support/audit.ts";
import { command } from "./support/hands.ts";
import { carried, designer, expect, type Project, test } from "./support/index.ts";

const CUSTOMERS = "id,name,city,updated\n1,Ada,Paris,2024-01-01\n2,Bo,Lyon,2024-01-01\n";
const SALES = `id,customer_id,sold_on,is_gift,channel,amount
1,1,2024-02-01,true,web,10.50
2,2,2024-02-02,,web,20.00
3,9,2024-02-03,false,,5.25
4,,2024-02-04,,,1.00
`;

function addFiles(project: Project, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) project.write(`data/${name}.csv`, text);
  expect(project.cli("reverse", "files").status).toBe(0);
}

async function expectRun(page: Page, number: number, steps: number) {
  await expect(page).toHaveURL(`/runs/${number}`, { timeout: 45_000 });
  await expect(page.locator(".step").filter({ hasText: "succeeded" })).toHaveCount(steps, { timeout: 45_000 });
}

test.setTimeout(180_000);

test("a star is built in under ten gestures, and old facts stay on the old version", async ({ page, project }) => {
  const ui = designer(page);
  await page.goto("/");
  const dataTransfer = await carried(page, { "customers.csv": CUSTOMERS, "sales.csv": SALES });
  const gestures = await page.evaluateHandle(() => {
    const seen: string[] = [];
    for (const type of ["drop", "pointerdown", "keydown"]) addEventListener(type, () => seen.push(type), true);
    return seen;
  });
  await page.getByRole("main").dispatchEvent("drop", { dataTransfer });
  await expect(page).toHaveURL("/models/files");
  for (const [source, shape] of Object.entries({ customers: "dimension", sales: "fact" })) {
    await ui.datastore(`files.${source}`).click();
    await ui.button(`Make a ${shape} from this source`).click();
    await ui.button("Create").click();
  }
  await ui.button("Run everything").click();
  await expectRun(page, 1, 4);
  expect(await gestures.jsonValue()).toHaveLength(8);

  const star = `SELECT f.id, city, is_current, day_name FROM dw.fact_sales f JOIN dw.dim_customer USING (customer_key)
    JOIN dw.dim_date ON date_key = sold_date_key ORDER BY 1`;
  const others = ["2,Lyon,true,Friday", "3,Missing,true,Saturday", "4,Not assigned,true,Sunday"];
  expect(project.query(star).slice(1)).toEqual(["1,Paris,true,Thursday", ...others]);

  project.write("data/customers.csv", CUSTOMERS.replace("Paris,2024-01-01", "Nice,2024-03-01"));
  project.write("data/sales.csv", `${SALES}5,1,2024-03-04,true,web,7.00\n`);
  await ui.button("Run all").click();
  await expectRun(page, 2, 4);
  expect(project.query(star).slice(1)).toEqual(["1,Paris,false,Thursday", ...others, "5,Nice,true,Monday"]);
});

test("proposals are adjusted and undone, and a fact finds its flags even where they are NULL", async ({
  page,
  project,
}) => {
  const [ui, dialog] = [designer(page), page.getByRole("dialog")];
  addFiles(project, { customers: CUSTOMERS, sales: SALES });
  await page.goto("/");
  await page.getByRole("main").waitFor();
  await command(page, "make a dimension from files.customers");
  await audit(page, "dimension");
  await dialog.getByLabel("Keep history").uncheck();
  await dialog.getByRole("combobox", { name: "city" }).selectOption("Add a version");
  await expect(dialog.getByLabel("Keep history")).toBeChecked();
  await ui.field("Name").fill("a/b");
  await page.keyboard.press("Enter");
  await expect(dialog).toContainText("can't hold");
  await ui.field("Name").fill("customer");
  await page.keyboard.press("Enter");
  await expect(ui.targetColumn("customer_key")).toContainText("filled by the load");

  await command(page, "make junk sales");
  await expect(dialog.getByRole("checkbox", { checked: true })).toHaveCount(2);
  await audit(page, "junk");
  await ui.button("Create").click();

  await command(page, "make fact sales");
  await ui.button("Create").click();
  await expect(ui.datastore("dw.dim_date")).toBeVisible();
  await page.keyboard.press("Control+z");
  await expect(page.getByRole("navigation", { name: "Project" })).not.toContainText(/fact_sales|dim_date|calendar/);

  await command(page, "make fact sales");

  await audit(page, "fact");
  await dialog.getByLabel("Look up dim_date").uncheck();
  await ui.button("Create").click();
  await expect(ui.preview).toContainText("10.50", { timeout: 60_000 });
  await ui.button("Run everything").click();
  await expectRun(page, 1, 3);
  const flags = "SELECT id, is_gift, channel FROM dw.fact_sales JOIN dw.dim_sale_flags USING (sale_flags_key)";
  expect(project.query(`${flags} ORDER BY 1`).slice(1)).toEqual([
    "1,true,web",
    "2,Not given,web",
    "3,false,Not given",
    "4,Not given,Not given",
  ]);
  expect(project.read("models/dw/customer.yaml").match(/add_row/g)).toHaveLength(1);
  await ui.datastore("dw.customer").click();
  await page.setViewportSize({ width: 1280, height: 720 });
  await audit(page, "columns");
  await page.getByRole("row", { name: "city" }).getByLabel("On change").focus();
  await ui.field("Also named").fill("town");
  await ui.save();
  expect(project.read("models/dw/customer.yaml")).toMatch(/city:[\s\S]*town/);
  await ui.datastore("dw.fact_sales").click();
  await audit(page, "fact-columns");
});

test("a table becomes a hierarchy on the Load tab", async ({ page, project }) => {
  const ui = designer(page);
  addFiles(project, { units: "name,boss,seen\nAll,,2024-01-01\nWest,All,2024-01-01\nEast,All,2024-01-01\n" });
  project.write("models/dw/unit.yaml", "columns: {name: VARCHAR, boss: VARCHAR, region: VARCHAR, place: INTEGER}\n");
  project.write(
    "interfaces/unit.yaml",
    "target: dw.unit\nsources: {u: files.units}\nmappings: {name: u.name, boss: u.boss}\nload: {strategy: replace}\n",
  );
  await page.goto("/interfaces/unit");
  await page.getByRole("link", { name: "Load", exact: true }).click();
  await page.getByRole("radio", { name: /^Hierarchy/ }).check();
  await ui.button("Add a surrogate key").click();
  const row = (name: string) => page.getByRole("row", { name, exact: true });
  const roles = { name: "natural key", boss: "parent", region: "ancestor", place: "position" };
  for (const [name, role] of Object.entries(roles)) await row(name).getByLabel("Role").selectOption(role);
  await row("region").getByLabel("Level").fill("2");
  await ui.field("Changed on").fill("u.seen");
  await page.getByRole("radio", { name: "As in the source" }).check();
  await page.getByRole("radio", { name: /^Close/ }).check();
  await page.getByLabel("Refresh dependents").check();
  await page.setViewportSize({ width: 1280, height: 1400 });
  await audit(page, "load");
  await ui.button("Run").click();

  await expect(page.getByText("succeeded").first()).toBeVisible({ timeout: 45_000 });
  const members = project.query("SELECT name, region, is_deleted FROM dw.unit WHERE unit_key > 0 ORDER BY place");
  expect(members.slice(1)).toEqual(["All,All,false", "West,West,false", "East,East,false"]);
  expect(project.read("interfaces/unit.yaml")).toMatch(/changed_on: u.seen[\s\S]*refresh_dependents: true/);
});

test("the calendar is added, moved and read", async ({ page, project }) => {
  const ui = designer(page);
  await page.goto("/models/dw");
  await ui.button("Add the calendar").click();
  await expect(page).toHaveURL("/models/calendar");
  await expect(ui.button("New datastore").or(ui.button("Add a datastore to calendar"))).toHaveCount(0);
  const days = { "First day": "2024-06-30", "Last day": "2024-07-01" };
  for (const [name, day] of [...Object.entries(days), ["Last day", "2023-01-01"]] as const) {
    await ui.field(name).fill(day);
    await page.keyboard.press("Enter");
  }
  await expect(page.getByText("after it ends")).toBeVisible();
  await page.getByLabel("Fiscal year starts in").selectOption("July");
  await audit(page, "calendar");
  await ui.datastore("calendar.days").click();
  await expect(ui.preview).toContainText("20240701");
  await expect(page.getByRole("main").getByRole("textbox")).toHaveCount(0);
  await audit(page, "days");
  await ui.button("Run all").click();
  await expectRun(page, 1, 2);
  const years = project.query("SELECT date, fiscal_year FROM dw.dim_date WHERE date_key > 0 ORDER BY 1");
  expect(years.slice(1)).toEqual(["2024-06-30,2024", "2024-07-01,2025"]);
});
