import type { Page } from "@playwright/test";
import { designer, expect, test } from "./support/index.ts";
import type { Project } from "./support/project.ts";

const ROWS = "1,5,2024-01-10\n2,7,2024-02-10\n3,9,2024-03-10\n";

function writeSales(project: Project, rows: string, load = "{strategy: merge}") {
  project.write("data/sales.csv", `id,n,sold\n${rows}`);
  project.write("models/files/sales.yaml", "columns: {id: INTEGER, n: INTEGER, sold: DATE}\n");
  project.write(
    "models/dw/sale.yaml",
    "columns: {id: INTEGER, n: INTEGER, sold: DATE}\nconstraints: {pk: {primary_key: [id]}, positive: {check: n > 0}}\n",
  );
  project.write(
    "interfaces/sale.yaml",
    `target: dw.sale\nsources: {s: files.sales}\nmappings: {id: s.id, n: s.n, sold: s.sold}\nload: ${load}\n`,
  );
}

const period = (page: Page, words: string) => page.getByRole("listitem", { name: words });

test.use({ previews: false });

test("a backfill is set up in words, and its strip shows where it failed", async ({ page, project }) => {
  writeSales(project, ROWS.replace("9", "-9"));
  const [ui, forecast] = [designer(page), page.locator(".forecast")];
  await page.goto("/interfaces/sale?tab=load");
  await expect(forecast).toHaveText("Reads every row.");
  await ui.field("Changed on").fill("s.sold");
  await ui.enter("Lookback", "2 days");
  await ui.enter("From", "2024-01-01");
  await page.getByLabel("Slice", { exact: true }).selectOption("month");
  await expect(forecast).toHaveText(
    "Reads rows changed since 1 January 2024. Commits each month alone, from January 2024 on.",
  );
  await expect(period(page, "January 2024: waiting")).toBeVisible();

  await ui.button("Run").click();
  await expect(period(page, "March 2024: failed")).toBeVisible();
  await expect(period(page, "February 2024: loaded")).toBeVisible();
  await expect(period(page, "April 2024: waiting")).toBeVisible();
  await expect(forecast).toContainText("Reads rows changed since 8 February 2024.");
  expect(project.read("interfaces/sale.yaml")).toMatch(/lookback: 2 days.*from: "?2024-01-01.*slice: month/s);

  project.write("data/sales.csv", `id,n,sold\n${ROWS}`);
  await ui.button("Run").click();
  await expect(period(page, "March 2024: loaded")).toBeVisible();
  expect(project.query("select sum(n) n from dw.sale")).toEqual(["n", "21"]);
});

test("Verify shows a missed change, and Reload what it would drop", async ({ page, project }) => {
  writeSales(project, ROWS, "{strategy: merge, changed_on: s.sold, lookback: 0 days}");
  expect(project.cli("run").status).toBe(0);
  project.write("data/sales.csv", "id,n,sold\n1,6,2024-01-10\n3,9,2024-03-10\n");
  const [ui, verdict] = [designer(page), page.locator(".verdict")];
  await page.goto("/interfaces/sale?tab=load");
  await ui.button("Verify").click();
  await expect(verdict).toContainText("1 row different");
  await expect(verdict.getByRole("row", { name: "source 1 6" })).toBeVisible();

  await ui.button("Reload…").click();
  await expect(verdict).toContainText("A reload would drop 1 row");
  await expect(verdict.getByRole("row", { name: "stored 2 7" })).toBeVisible();
  // Consent covers just what was shown.
  project.write("data/sales.csv", "id,n,sold\n1,6,2024-01-10\n");
  await ui.button("Go ahead and reload").click();
  await expect(page.getByText("a reload would drop 2 rows")).toBeVisible();
  project.write("data/sales.csv", "id,n,sold\n1,6,2024-01-10\n3,9,2024-03-10\n");
  await ui.button("Reload…").click();
  await verdict.getByRole("button", { name: "Go ahead and reload" }).click();
  await expect(page.getByText("succeeded", { exact: true })).toBeVisible();
  expect(project.query("select id, n from dw.sale order by id")).toEqual(["id,n", "1,6", "3,9"]);
  await ui.button("Verify").click();
  await expect(verdict).toContainText("It agrees with its sources.");
});

test("an aggregate says what it will trim, and shows its frozen periods", async ({ page, project }) => {
  const year = new Date().getUTCFullYear();
  writeSales(project, `1,5,${year - 3}-06-10\n2,7,${year - 2}-06-10\n3,9,${year - 1}-06-10\n`);
  expect(project.cli("run").status).toBe(0);
  project.write("models/dw/sums.yaml", "columns: {n: BIGINT}\n");
  project.write(
    "interfaces/sums.yaml",
    "target: dw.sums\nsources: {s: dw.sale}\nmappings: {n: sum(s.n)}\nload: {strategy: replace}\n",
  );
  const [ui, forecast] = [designer(page), page.locator(".forecast")];
  await page.goto("/interfaces/sums?tab=load");
  await page.getByRole("radio", { name: /^Aggregate/ }).check();
  await ui.field("Date").fill("s.sold");
  await page.getByLabel("Grain").selectOption("year");
  await ui.enter("Periods to refresh", "1");
  await ui.enter("Periods to keep", "1");
  await expect(forecast).toHaveText(`Builds every year. Removes detail before ${year - 1}: 2 rows.`);
  await ui.button("Run").click();
  await ui.button("Delete those rows and load").click();
  await expect(forecast).toHaveText(`Rebuilds ${year - 1} and ${year}.`);
  await expect(period(page, `${year - 3}: frozen`)).toBeVisible();
  expect(project.query("select sum(n) n, (select count(*) from dw.sale) kept from dw.sums")).toEqual([
    "n,kept",
    "21,1",
  ]);
});

test.describe(() => {
  test.use({ example: true });

  test("the example advances by a day", async ({ page, project }) => {
    await page.goto("/");
    await designer(page).button("Advance a day").click();
    await expect(page.getByText("The shop's files end on 1 January 2026.")).toBeVisible();
    expect(project.read("data/orders_since_2025.csv")).toContain("11003,");
  });
});

test("an inbox lists its files, and a watermark is set up in words", async ({ page, project }) => {
  writeSales(project, ROWS);
  const [ui, files] = [designer(page), page.getByRole("group", { name: "Files" })];
  await page.goto("/models/files/sales");
  await page.getByLabel("An inbox: read each file once").check();
  await expect(files.getByRole("row").nth(1)).toHaveText("sales.csvsalenew");
  await ui.button("Run all").click();
  await expect(page.getByText("succeeded").first()).toBeVisible();
  await page.goto("/models/files/sales");
  await expect(files.getByRole("row").nth(1)).toContainText("sales.csvsaleloaded3");
  expect(project.read("models/files/sales.yaml")).toContain("inbox: true");
  await page.getByLabel("An inbox: read each file once").uncheck();
  await expect(files).toBeHidden();

  await page.goto("/interfaces/sale?tab=load");
  await ui.field("Watermark").fill("s.id");
  await ui.enter("Lookback", "1");
  await ui.button("Run").click();
  await expect(page.locator(".forecast")).toHaveText("Reads rows whose watermark is 2 or more.");
  expect(project.read("interfaces/sale.yaml")).toMatch(/watermark: s\.id.*lookback: 1\b/s);
});
