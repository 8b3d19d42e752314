import { readFileSync } from "node:fs";
import { audit } from "./support/audit.ts";
import { designer, expect, type Project, test } from "./support/index.ts";

test.use({ previews: false, viewport: { width: 1280, height: 720 } });
test.setTimeout(180_000);

const SLOW = { timeout: 45_000 };

/** Sales that look their customers up, and miss two of them. */
function star(project: Project): void {
  project.write("data/customers.csv", "code\nA\n");
  project.write("models/files/customers.yaml", "columns: {code: VARCHAR}\n");
  project.write(
    "models/dw/customer.yaml",
    "columns: {k: {type: BIGINT, role: surrogate_key}, code: {type: VARCHAR, role: natural_key}}\n",
  );
  project.write(
    "interfaces/customer.yaml",
    "target: dw.customer\nsources: {c: files.customers}\nmappings: {code: c.code}\nload: {strategy: dimension}\n",
  );
  project.write("data/sales.csv", "code,sold\nA,2024-01-01\nB,2024-01-02\nB,2024-01-03\n<i>C,2024-01-03\n");
  project.write("models/files/sales.yaml", "columns: {code: VARCHAR, sold: DATE}\n");
  project.write("models/dw/sales.yaml", "columns: {k: BIGINT}\n");
  project.write(
    "interfaces/sales.yaml",
    `target: dw.sales\nsources: {s: files.sales}\nlookups: {c: {datastore: dw.customer, match: {code: s.code}}}
mappings: {k: c.k}\nload: {strategy: replace}\n`,
  );
}

test("a run's page lists the values that a lookup missed", async ({ page, project }) => {
  star(project);
  expect(project.cli("run").status).toBe(0);
  await page.goto("/runs/1");
  await expect(page.getByRole("main")).toContainText("3 rows went to -99: the lookup c found no member of dw.customer");
  const cells = page.getByRole("table", { name: "Missing values of c" }).getByRole("cell");
  await expect(cells).toHaveText(["B", "2", "<i>C", "1"]);
  await audit(page, "missing-members");
});

test.describe(() => {
  test.use({ previews: true });

  test("a source is given a freshness, and shows as stale", async ({ page, project }) => {
    const ui = designer(page);
    star(project);
    await page.goto("/");
    await ui.datastore("files.sales").click();
    await page.getByLabel("Fresh by").selectOption("sold");
    await ui.enter("Within", "soon");
    await expect(page.getByText("`soon` is not a length")).toBeVisible();
    await ui.enter("Within", "2 days");
    await ui.save();
    expect(project.read("models/files/sales.yaml")).toMatch(/column: sold[\s,]+within: 2 days/);
    for (const _ of [1, 2]) expect(project.cli("run").status).toBe(0);
    await page.reload();
    await expect(page.getByText("Stale: at the last run, its latest value was 2024-01-03.")).toBeVisible();
    await page.getByLabel("Fresh by").scrollIntoViewIfNeeded();
    await audit(page, "fresh");
    await page.goto("/");
    await expect(page.locator(".graph")).toContainText("stale: 2024-01-03");
    await audit(page, "stale-overview");
    await page.goto("/runs/2");
    await expect(page.locator(".step").last()).toContainText(/Up to date.*files\.sales is stale/);
  });
});

test("a plan exports a model, to a file or to PostgreSQL, and calls on a warning", async ({ page, project }) => {
  const ui = designer(page);
  star(project);
  project.write("models/app.yaml", "postgres: {url_from: APP_URL}\n");
  await page.goto("/");
  await ui.create("Add plan", "nightly");
  await ui.button("Add export").click();
  await page.getByLabel("What to export").selectOption("All of dw");
  await expect(ui.field("File")).toHaveValue("out/dw.duckdb");
  await ui.save();
  await page.getByRole("banner").getByRole("button", { name: /^Run/ }).click();
  await expect.poll(() => project.exists("out/dw.duckdb"), SLOW).toBe(true);

  await page.goto("/plans/nightly");
  for (const _ of [1, 2]) await ui.button("Add export").click();
  await page.getByLabel("What to export").nth(1).selectOption("All of dw");
  await page.getByLabel("Where to").nth(1).selectOption("app, in PostgreSQL");
  await ui.enter("URL, or a variable that holds it", "ALERT_URL");
  await page.getByLabel("Call it").selectOption("On a warning or failure");
  await ui.save();
  expect(project.read("plans/nightly.yaml")).toMatch(/model: dw[\s,]+to: app[\s\S]*when: warning/);
  await audit(page, "model-exports");
});

test("a backup that is downloaded can be restored", async ({ page, project }) => {
  star(project);
  expect(project.cli("run").status).toBe(0);
  await page.goto("/settings");
  const [file] = await Promise.all([page.waitForEvent("download"), designer(page).button("Download a backup").click()]);
  await audit(page, "backup");
  project.write("backup.zip", readFileSync(await file.path()));
  project.write("data/sales.csv", "code,sold\nA,2024-01-01\n");
  expect(project.cli("run").status).toBe(0);
  expect(project.cli("restore", project.path("backup.zip"), "--yes").status).toBe(0);
  expect(project.query("select count(*) as n from dw.sales")).toEqual(["n", "4"]);
});
