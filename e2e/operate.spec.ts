import type { Page } from "@playwright/test";
import { audit } from "./support/audit.ts";
import { designer, expect, type Project, test } from "./support/index.ts";

test.use({ previews: false, viewport: { width: 1280, height: 720 } });
test.setTimeout(180_000);

const SLOW = { timeout: 45_000 };

function load(project: Project, name: string, body: string, strategy = "append") {
  project.write(`models/dw/${name}.yaml`, "columns: {n: HUGEINT}\n");
  project.write(`interfaces/${name}.yaml`, `target: dw.${name}\n${body}\nload: {strategy: ${strategy}}\n`);
}

function source(project: Project, name: string, values: (string | number)[]) {
  project.write(`data/${name}.csv`, `n\n${values.join("\n")}\n`);
  project.write(`models/files/${name}.yaml`, "columns: {n: VARCHAR}\n");
}

const copy = (from: string) => `sources: {s: ${from}}\nmappings:\n  n: CAST(s.n AS INTEGER)`;
const step = (page: Page, name: string) =>
  page.locator(".step").filter({ has: page.getByRole("link", { name, exact: true }) });
const open = (page: Page, name: string) =>
  page.getByRole("navigation").getByRole("link", { name, exact: true }).click();

test("a plan is made, scheduled and published, fires, and is paused", async ({ page, project }) => {
  const ui = designer(page);
  source(project, "a", [1, 2]);
  load(project, "a", copy("files.a"), "replace");
  await page.goto("/");
  await ui.create("Add plan", "often");
  await ui.enter("Selectors", "b+");
  await expect(page.getByRole("main")).toContainText("there is no interface `b`");
  await ui.enter("Selectors", "a+");
  await page.getByLabel("Starts").selectOption("At set times (cron)");
  await expect(page.getByRole("list", { name: "Its next times" }).getByText("02:00:00")).toHaveCount(5);
  await page.getByLabel("Starts").selectOption("At an interval");
  await ui.enter("Every", "3 seconds");
  await ui.button("Add export").click();
  await page.getByRole("link", { name: "Publish the project" }).click();
  await ui.button("Publish").click();
  await expect(page.getByRole("main")).toContainText("Version 1 is published, and the project is the same", SLOW);
  expect(project.read("plans/often.yaml")).toContain("every: 3 seconds");

  await open(page, "often");
  for (const name of ["Run 1", "Run 2"]) {
    const run = page.getByRole("listitem").filter({ has: page.getByRole("link", { name, exact: true }) });
    await expect(run).toContainText(/succeeded.*scheduled.*version 1/, SLOW);
  }
  expect(project.read("out/a.csv")).toMatch(/^n\s+1\s+2\s+$/);
  await audit(page, "plan");
  await ui.button("Pause").click();
  await expect(page.getByText("Paused")).toBeVisible();
  expect(project.cli("schedules").stdout).toContain("paused");
  await open(page, "Trends");
  await expect(page.getByRole("img", { name: /^Rows read, oldest first: 2 rows; 2 rows/ })).toBeVisible();
  await audit(page, "trends");
});

test("what differs from the published version shows, and an earlier one comes back", async ({ page, project }) => {
  const ui = designer(page);
  source(project, "a", [1]);
  load(project, "a", copy("files.a"));
  expect(project.cli("publish").status).toBe(0);
  load(project, "a", `${copy("files.a")} + 1`);
  await page.goto("/publish");
  await expect(page.locator("ins")).toHaveText("  n: CAST(s.n AS INTEGER) + 1");
  await ui.field("Note").fill("One more");
  await ui.button("Publish").click();
  await expect(page.getByText("Nothing differs from version 2")).toBeVisible(SLOW);
  await ui.button("Publish again version 1").click();
  await expect(page.getByText("Version 3 is published. Since then, 1 file changed.")).toBeVisible(SLOW);
  await audit(page, "publish");
  await ui.button("Restore that version's files").click();
  await ui.save();
  expect(project.read("interfaces/a.yaml")).not.toContain("+ 1");
});

test("a live run shows its steps side by side, and is cancelled", async ({ page, project }) => {
  const ui = designer(page);
  source(project, "a", [...Array(1000).keys()]);
  load(project, "quick", copy("files.a"));
  const joins = ["a b", "b c", "c d"].map((pair) => `{left: ${pair.replace(" ", ", right: ")}, kind: cross}`);
  const sources = "sources: {a: files.a, b: files.a, c: files.a, d: files.a}";
  load(project, "endless", `${sources}\njoins: [${joins}]\nmappings:\n  n: sum(hash(a.n, b.n, c.n, d.n))`);
  await page.goto("/runs");
  await ui.button("Run all").click();
  await expect(step(page, "quick")).toContainText("1,000 inserted", SLOW);
  await expect(step(page, "endless")).toContainText("Insert the rows, with no work table…", SLOW);
  await ui.button("Cancel run").click();
  await expect(step(page, "endless")).toContainText("cancelled", SLOW);
  await expect(ui.button("Resume")).toBeVisible();
  expect(project.query("select count(*) as n from dw.endless")).toEqual(["n", "0"]);
});

test("a failed run leads to the node at fault, and resumes", async ({ page, project }) => {
  const ui = designer(page);
  source(project, "a", [1]);
  source(project, "b", ["one"]);
  load(project, "a", copy("files.a"));
  load(project, "b", copy("files.b"));
  load(project, "c", copy("dw.b"));
  expect(project.cli("run").status).toBe(1);
  await page.goto("/runs/1");
  await expect(step(page, "c")).toContainText("b failed");
  await step(page, "a")
    .getByText(/\d+ statements/)
    .click();
  await step(page, "a")
    .locator("details details")
    .getByText("Insert the rows, with no work table", { exact: true })
    .click();
  await expect(step(page, "a").locator("pre:visible")).toContainText("CAST");
  await audit(page, "failed");
  await page.getByRole("link", { name: "Open the mapping of n" }).click();
  await expect(page).toHaveURL("/interfaces/b?select=target&column=n");
  await page.goBack();
  source(project, "b", [2]);
  await ui.button("Resume").click();
  await expect(step(page, "c")).toContainText("1 inserted", SLOW);
  await expect(step(page, "a")).toContainText("Not repeated");
  expect(project.query("select count(*) as n from dw.a")).toEqual(["n", "1"]);
});

test("a run's address names its context, whatever the tab had chosen", async ({ page, project }) => {
  source(project, "a", [1]);
  load(project, "a", copy("files.a"));
  load(project, "b", copy("files.a"));
  project.write("starwright.yaml", "format: 1\nname: case\ncontexts: {prod: {}}\n");
  expect([project.cli("run", "a").status, project.cli("run", "b", "--context", "prod").status]).toEqual([0, 0]);
  await page.goto("/runs?context=prod");
  await page.getByRole("link", { name: "Run 1" }).click();
  await expect(page).toHaveURL("/runs/1?context=prod");
  await expect(step(page, "b")).toContainText("1 inserted");
  await page.goto("/runs/1");
  await expect(step(page, "a")).toContainText("1 inserted");
  await page.goto("/runs/1?context=prod");
  await expect(step(page, "b")).toContainText("1 inserted");
});

test("a rehearsal shows rows before and after, and keeps nothing", async ({ page, project }) => {
  source(project, "a", [1, 2]);
  load(project, "a", copy("files.a"), "replace");
  expect(project.cli("run").status).toBe(0);
  source(project, "a", [2, 3, 4]);
  await page.goto("/interfaces/a");
  await designer(page).button("Rehearse").click();
  await expect(page.getByText("dw.a has 2 rows before, and 3 after.")).toBeVisible(SLOW);
  await expect(page.getByRole("figure", { name: "Before" }).getByRole("cell")).toHaveText(["1"]);
  await expect(page.getByRole("figure", { name: "After" }).getByRole("cell")).toHaveText(["3", "4"]);
  await audit(page, "rehearsal");
  expect(project.query("select sum(n) as n from dw.a")).toEqual(["n", "3"]);
});

test.describe(() => {
  test.use({ previews: true });

  test("a context is made in the settings, and all then happens in it", async ({ page, project }) => {
    const ui = designer(page);
    source(project, "a", [1]);
    project.write("live/a.csv", "n\n7\n");
    project.write("starwright.yaml", "format: 1\nname: shop\nvariables: {factor: {type: INTEGER, default: 1}}\n");
    load(project, "a", `${copy("files.a")} * $factor`);
    await page.goto("/settings");
    await ui.button("Add context").click();
    await ui.enter("Context name", "prod");
    await ui.enter("$factor", "10");
    await ui.enter("Folder of files", "live");
    await ui.save();
    await page.getByRole("banner").getByLabel("Context").selectOption("prod");
    await expect(page).toHaveTitle(/^\[prod\]/, SLOW);
    await expect(ui.field("Its warehouse")).toHaveAttribute("placeholder", "warehouse-prod.duckdb");
    await audit(page, "context");
    await page.goto("/interfaces/a");
    await expect(ui.preview.getByRole("cell")).toHaveText(["70"], SLOW);
    await ui.button("Run").click();
    await expect(page.getByText("1 inserted")).toBeVisible(SLOW);
    expect([project.exists("warehouse-prod.duckdb"), project.exists("warehouse.duckdb")]).toEqual([true, false]);
  });
});
