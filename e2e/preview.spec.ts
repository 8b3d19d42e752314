import type { Page } from "@playwright/test";
import { designer, expect, MEMBERS, PROPERTIES, test, writeEntity } from "./support/index.ts";

const inspector = (page: Page) => page.getByRole("complementary", { name: "Inspector" });
const pill = (page: Page, text: string) => page.locator(".pill", { hasText: text });
const numbers = (count: number) => `n\n${Array.from({ length: count }, (_, index) => index + 1).join("\n")}\n`;

test.beforeEach(({ project }) => writeEntity(project));

test("a join and a filter count their rows, and a join that multiplies them warns", async ({ page, project }) => {
  const ui = designer(page);
  await page.goto("/interfaces/entity");
  await ui.expectRows(["1,Paris", "2,Lyon"]);
  await expect(pill(page, "m.dimension")).toContainText("keeps 67%");
  await expect(pill(page, "inner join")).toContainText("3 → 3");
  await pill(page, "inner join").click();
  await expect(inspector(page).getByRole("row", { name: "p 4 1" })).toBeVisible();
  await expect(page.getByText("multiplies rows")).toHaveCount(0);

  // As many rows come out as go in, yet Paris is there twice.
  project.write("data/properties.csv", PROPERTIES.replace("3,USD", "1,USD"));
  await ui.button("Refresh").click();
  await expect(inspector(page)).toContainText("One m to many p");
  await expect(pill(page, "inner join")).toContainText("3 → 3 1 unmatched");
  await expect(page.getByRole("img", { name: "multiplies rows" })).toHaveCount(0);

  project.write("data/members.csv", MEMBERS.replace("3,Cash", "1,Cash"));
  await ui.button("Refresh").click();
  await expect(inspector(page)).toContainText("multiplies rows: 3 rows of m and 3 of p make 5");

  await expect(page.getByRole("img", { name: "multiplies rows" })).toBeVisible();
});

test("a column has a profile in the inspector and on its datastore's page", async ({ page, project }) => {
  const rows = Array.from({ length: 24 }, (_, index) => `${index + 1},${index < 20 ? "Town" : ""},Entity\n`);
  project.write("data/members.csv", `id,name,dimension\n${rows.join("")}`);
  await page.goto("/interfaces/entity");
  await designer(page).column("m.id").click();
  const histogram = inspector(page).getByRole("img", { name: /^Histogram. 1 to 2: 2 rows;.*23 to 24: 2 rows$/ });
  await expect(histogram).toBeVisible({ timeout: 45_000 });
  await expect(inspector(page)).toContainText("24 distinct · no nulls");

  await page.goto("/models/files/members");
  await expect(page.getByRole("figure")).toHaveCount(3, { timeout: 45_000 });
  await expect(page.getByRole("figure", { name: "name" }).getByRole("listitem")).toHaveText(["Town 20"]);
  await expect(page.getByRole("figure", { name: "name" })).toContainText("1 distinct · 4 nulls");
});

test("rows that a load would reject are marked, also where an expression fails on them", async ({ page, project }) => {
  const ui = designer(page);
  project.write("models/dw/entity.yaml", "columns:\n  id: BIGINT\n  name: VARCHAR(4)\n");
  await page.goto("/interfaces/entity");
  const rejected = ui.preview.locator("tr.rejected");
  await expect(rejected).toHaveText([/^1Paris.+/], { timeout: 45_000 });
  await page.getByLabel("Only the 1 reject").check();
  await expect(ui.preview.locator("tbody tr")).toHaveText([/^1Paris/]);
  await page.getByLabel("Only the 1 reject").uncheck();

  await ui.targetColumn("name").click();
  await ui.field("Expression").fill("CAST(replace(m.name, 'Paris', '7') AS INTEGER)");
  await expect(rejected).toHaveText([/^2/]);
  await expect(ui.preview.locator("tbody tr:not(.rejected)")).toHaveText(["17"]);
});

test("rows come before their count, and a failure past the first of them is told", async ({ page, project }) => {
  const ui = designer(page);
  project.write("data/numbers.csv", numbers(9000));
  project.write("models/files/numbers.yaml", "resource: numbers.csv\ncolumns:\n  n: BIGINT\n");
  project.write("interfaces/some.yaml", "sources: {a: files.numbers}\nfilters: [a.n > 0]\nmappings: {n: a.n}\n");
  await page.goto("/interfaces/some");
  await pill(page, "a.n > 0").click();
  await expect(page.getByText("9,000 rows from the whole of its sources")).toBeVisible({ timeout: 45_000 });
  await expect(ui.preview.locator("tbody tr")).toHaveCount(100);
  await expect(ui.preview).toContainText("and 8,900 more rows");
  await ui.field("Condition").fill("a.n > 100");
  await expect(ui.preview).toContainText("and 8,800 more rows");
  await ui.preview.evaluate((rows) => rows.scrollTo(0, 100));
  await expect(ui.preview.getByRole("cell", { name: "200", exact: true })).toBeVisible();
  await ui.field("Condition").fill("a.n > 8998");

  await ui.expectRows(["8999", "9000"]);
  await expect(ui.preview).not.toContainText("more rows");
  await ui.field("Condition").fill("CAST(replace(CAST(a.n AS VARCHAR), '8999', 'x') AS INTEGER) > 0");
  await expect(page.locator(".panel")).toContainText("Could not convert string 'x'");
});

test("the preview and the editor go on working without the server", async ({ page, server }) => {
  const ui = designer(page);
  const editorLoaded = page.waitForEvent("requestfinished", (request) => request.url().endsWith("editor.js"));
  await page.goto("/interfaces/entity");
  await ui.expectRows(["1,Paris", "2,Lyon"]);
  await editorLoaded;
  await server.stop();

  await pill(page, "inner join").click();
  await expect(page.locator(".cm-editor")).toBeVisible();
  await ui.field("Condition").fill("m.id = p.member_id - 1");
  await ui.expectRows(["1,Paris,Entity,2,CHF", "2,Lyon,Entity,3,USD"]);
  await ui.button("Refresh").click();
  await expect(page.getByText("2 rows from an earlier sample")).toBeVisible();
  await ui.targetColumn("name").click();
  await ui.field("Expression").fill("upper(m.name)");
  await ui.expectRows(["1,PARIS", "2,LYON"]);
});

test("a preview whose DuckDB could not be downloaded says so, and recovers", async ({ page, context }) => {
  const [ui, cut] = [designer(page), new Set(["duckdb.js", "duckdb-worker.js", "duckdb.wasm"])];
  await context.route("**/assets/duckdb*", (route) =>
    cut.has(route.request().url().split("/").at(-1) ?? "") ? route.abort("connectionreset") : route.continue(),
  );
  await page.goto("/interfaces/entity");
  for (const [file, message] of [
    ["duckdb.js", "could not be downloaded"],
    ["duckdb-worker.js", "its worker did not load"],
    ["duckdb.wasm", "did not start in the browser"],
  ] as const) {
    await expect(page.locator(".panel").getByRole("alert")).toContainText(message);
    await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
    cut.delete(file);
    await ui.button("Refresh").click();
  }
  await ui.expectRows(["1,Paris", "2,Lyon"]);
});

test("a runaway preview is stopped by the button or by the next edit", async ({ page, project }) => {
  const ui = designer(page);
  project.write("data/numbers.csv", numbers(9000));
  project.write("models/files/numbers.yaml", "resource: numbers.csv\ncolumns:\n  n: BIGINT\n");
  project.write(
    "interfaces/cube.yaml",
    `sources: {a: files.numbers, b: files.numbers, c: files.numbers}
joins: [{left: a, right: b, kind: cross}, {left: a, right: c, kind: cross}]
mappings: {total: max(a.n + b.n + c.n)}
`,
  );
  await page.goto("/interfaces/cube?select=target&column=total");
  await expect(page.getByText("Valid, gives BIGINT")).toBeVisible({ timeout: 45_000 });
  await ui.button("Stop").click();
  await expect(page.getByText("Stopped.")).toBeVisible();
  await ui.source("a").click();
  await expect(page.getByText("9,000 rows from the whole of its sources")).toBeVisible({ timeout: 45_000 });

  // One call that takes minutes gives DuckDB no moment to hear of a cancellation.
  await page.getByRole("link", { name: "entity", exact: true }).last().click();
  await ui.targetColumn("name").click();
  await ui.expectRows(["1,Paris", "2,Lyon"]);
  await ui.field("Expression").fill("levenshtein(repeat(m.name, 99999), repeat(p.currency, 99999))");
  await expect(page.getByText("Valid, gives BIGINT")).toBeVisible();
  await expect(ui.button("Stop")).toBeVisible();
  await ui.field("Expression").fill("p.currency");
  await ui.expectRows(["1,EUR", "2,CHF"]);
});

test("an answer that comes late doesn't replace a newer one", async ({ page }) => {
  const ui = designer(page);
  await page.goto("/interfaces/entity?select=target&column=name");
  await ui.expectRows(["1,Paris", "2,Lyon"]);
  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route("**/api/preview", (route) => held.then(() => route.continue()));
  await Promise.all([page.waitForRequest("**/api/preview"), ui.button("Preview on all rows").click()]);
  const givenUp = page.waitForEvent("requestfailed", (request) => request.url().endsWith("/api/preview"));
  await ui.field("Expression").fill("p.currency");
  await ui.expectRows(["1,EUR", "2,CHF"]);
  release();
  await givenUp;
  await expect(page.getByText("2 rows from the whole of its sources")).toBeVisible();
  await ui.expectRows(["1,EUR", "2,CHF"]);
});

test("the browser and the server give the same rows", async ({ page, project }) => {
  const ui = designer(page);
  project.write(
    "data/values.csv",
    `big,price,day,note
9223372036854775807,1.15,2024-02-29,"say ""hi"""
-9007199254740993,12345678901234.5678,1969-12-31,é
3,,,
`,
  );
  const price = "DECIMAL(18,4)";
  project.write(
    "models/files/values.yaml",
    `resource: values.csv\ncolumns:\n  big: BIGINT\n  price: ${price}\n  day: DATE\n  note: VARCHAR\n`,
  );
  project.write(
    "models/dw/same.yaml",
    `columns:\n  big: BIGINT\n  price: ${price}\n  half: DECIMAL(18,2)\n  next: DATE\n  note: VARCHAR\n`,
  );
  project.write(
    "interfaces/same.yaml",
    `target: dw.same
sources: {v: files.values}
mappings: {big: v.big - 1, price: v.price, half: v.price / 2, next: v.day + 1, note: v.note}
load: {strategy: replace}
`,
  );
  const expected = [
    '9223372036854775806,1.1500,0.58,2024-03-01,say "hi"',
    "-9007199254740994,12345678901234.5678,6172839450617.28,1970-01-01,é",
    "2,null,null,null,null",
  ];
  await page.goto("/interfaces/same");
  await ui.expectRows(expected);
  await ui.button("Preview on all rows").click();
  await expect(page.getByText("3 rows from all of the data")).toBeVisible();
  await ui.expectRows(expected);
  await ui.button("Run").click();
  await expect(page.getByText("succeeded")).toBeVisible();
  await ui.expectRows(expected);
});
