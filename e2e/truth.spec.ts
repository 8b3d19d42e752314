import type { Page } from "@playwright/test";
import { designer, expect, type Project, test } from "./support/index.ts";

/** DuckDB starts in the browser first. */
const SLOW = { timeout: 60_000 };

function writeFile(project: Project, name: string, columns: string, rows: string[]): void {
  const header = columns.replace(/: \w+(\(\d+\))?/g, "").replaceAll(" ", "");
  project.write(`data/${name}.csv`, `${[header, ...rows].join("\n")}\n`);
  project.write(`models/files/${name}.yaml`, `columns: {${columns}}\n`);
}

function writeLoad(project: Project, columns: string, body: string): void {
  project.write("models/dw/t.yaml", `columns: {${columns}}\n`);
  project.write("interfaces/t.yaml", `target: dw.t\n${body}\nload: {strategy: replace}\n`);
}

const numbers = (count: number, row: (n: number) => string) => Array.from({ length: count }, (_, n) => row(n + 1));
const tally = (page: Page, part: string) => page.locator(`.pill.${part} .tally`);

/** The orders belong to the first `buyers` customers. */
function writeJoin(project: Project, [customers, buyers, orders]: [number, number, number], more = ""): void {
  writeFile(project, "customers", "id: INTEGER", numbers(customers, String));
  writeFile(
    project,
    "orders",
    "id: INTEGER, customer: INTEGER",
    numbers(orders, (n) => `${n},${(n % buyers) + 1}`),
  );
  const joins = "joins: [{left: c, right: o, condition: o.customer = c.id}]";
  writeLoad(
    project,
    "id: INTEGER",
    `sources: {c: files.customers, o: files.orders}\n${joins}\n${more}mappings: {id: o.id}`,
  );
}

test("a join's counts are of all rows, and until they come the sample gives only a filter's share", async ({
  page,
  project,
}) => {
  writeJoin(project, [4581, 4580, 16_044], "filters: [o.id % 4 = 0]\n");
  let allow = (): void => {};
  const isAllowed = new Promise<void>((resolve) => {
    allow = resolve;
  });
  await page.route("**/api/counts*", (route) => isAllowed.then(() => route.continue()));
  await page.goto("/interfaces/t");
  await expect(tally(page, "filter")).toHaveText(/^keeps 2\d% of a sample$/, SLOW);
  await expect(tally(page, "join")).toHaveText("counting…");
  allow();
  await expect(tally(page, "join")).toHaveText("4,581 → 16,044 1 unmatched");
  await expect(tally(page, "filter")).toHaveText("keeps 25%");
  await page.locator(".pill.filter").click();
  await expect(page.getByRole("complementary")).toContainText("On all rowsKeeps 4,011 of 16,044 rows");
});

test("unmatched rows and missing members are counted where both sides outgrow their samples", async ({
  page,
  project,
}) => {
  writeJoin(project, [15_000, 10_000, 20_000], "lookups: {k: {datastore: files.customers, match: {id: o.id}}}\n");
  await page.goto("/interfaces/t");
  await expect(tally(page, "join")).toHaveText("15,000 → 20,000 5,000 unmatched", SLOW);
  await expect(page.locator("[data-outcomes=k]")).toHaveText("75% matched · 25% missing");

  await page.route("**/api/counts*", (route) => route.fulfill({ body: "null" }));
  await designer(page).button("Refresh").click();
  await expect(tally(page, "join")).toHaveText("not counted");
  await expect(page.locator("[data-outcomes=k]")).toHaveText("not counted");
});

test("a value that doesn't convert is shown and marked, wherever its row is", async ({ page, project }) => {
  writeFile(project, "stock", "sku: VARCHAR, n: INTEGER", ["a,1", "b,lots", "c,"]);
  writeLoad(project, "sku: VARCHAR, n: INTEGER", "sources: {s: files.stock}\nmappings: {sku: s.sku, n: s.n}");
  const ui = designer(page);
  async function expectMarked(): Promise<void> {
    await expect(ui.preview.locator("td.bad")).toHaveText(["lots"], SLOW);
    await expect(ui.preview.locator("td.null")).toHaveCount(1);
    await expect(ui.preview).toContainText('"lots" is not exactly a value of type INTEGER');
  }
  await page.goto("/models/files/stock");
  await expectMarked();
  await expect(page.getByText("In 1 row, a bad value counts as null.")).toBeVisible(SLOW);
  for (const query of ["", "?select=source.s"]) {
    await page.goto(`/interfaces/t${query}`);
    await expect(page.getByText("from the whole of its sources")).toBeVisible(SLOW);
    await expectMarked();
    await ui.button("Preview on all rows").click();
    await expect(page.getByText("3 rows from all of the data")).toBeVisible();
    await expectMarked();
    expect(String(await ui.download("CSV"))).toContain("a,1\nb,lots\nc,\n");
  }
});

test("a source's text that is too long is marked in the browser too", async ({ page, project }) => {
  writeFile(project, "towns", "name: VARCHAR(3)", ["Ely", "Cambridge"]);
  writeLoad(project, "name: VARCHAR", "sources: {s: files.towns}\nmappings: {name: s.name}");
  await page.goto("/interfaces/t");
  await expect(page.getByText("Only the 1 reject")).toBeVisible(SLOW);
  await expect(designer(page).preview.locator("td.bad")).toHaveText(["Cambridge"]);
});

test.describe(() => {
  test.use({ previews: false });

  test("a stored value that no longer fits its column is shown and marked", async ({ page, project }) => {
    writeFile(project, "towns", "name: VARCHAR", ["Ely", "Cambridge"]);
    writeLoad(project, "name: VARCHAR", "sources: {s: files.towns}\nmappings: {name: s.name}");
    expect(project.cli("run").status).toBe(0);
    const ui = designer(page);
    await page.goto("/models/dw/t");
    await ui.enter("Type", "VARCHAR(3)");
    await expect(ui.preview.locator("td.bad")).toHaveText(["Cambridge"]);
    await expect(ui.preview).toContainText("is longer than 3 characters");
  });
});

test("a new column takes the type of its mapping, until the user chooses one", async ({ page, project }) => {
  writeFile(project, "lines", "quantity: INTEGER", ["4", "6"]);
  writeLoad(project, "quantity: INTEGER", "sources: {l: files.lines}\nmappings: {quantity: l.quantity}");
  const [ui, type] = [designer(page), page.getByLabel("Type", { exact: true })];
  await page.goto("/interfaces/t");
  await page.getByRole("button", { name: "New column" }).click();
  await ui.enter("Name", "twice");
  await ui.field("Expression").fill("l.quantity");
  await expect(type).toHaveValue("INTEGER", SLOW);
  await ui.field("Expression").fill("l.quantity / 8");
  await expect(type).toHaveValue("DOUBLE");
  await ui.button("Undo").click();
  await expect(type).toHaveValue("VARCHAR");
  await ui.button("Redo").click();

  await page.getByRole("button", { name: "New column" }).click();
  await ui.enter("Name", "code");
  await ui.field("Expression").fill("l.quantity");
  await expect(type).toHaveValue("INTEGER");
  await ui.enter("Type", "VARCHAR");
  await ui.field("Expression").fill("l.quantity + 1");
  await expect(page.getByText("Valid, gives")).toBeVisible();

  await page.getByRole("button", { name: "New column" }).click();
  await ui.field("Expression").fill("l.quantity * 2");
  await ui.button("Run").click();
  await expect(page.getByText("succeeded")).toBeVisible();
  const query = "select max(new_column), typeof(max(new_column)), max(twice), typeof(max(code)) from dw.t";
  expect(project.query(query)[1]).toBe("12,INTEGER,0.75,VARCHAR");
});

test("the target's rows are those of all datasets, and a column's say whose they are", async ({ page, project }) => {
  writeFile(project, "a", "id: INTEGER", ["1", "2"]);
  writeFile(project, "b", "id: INTEGER", ["2", "3"]);
  const second = "combine: [{operator: union, sources: {b: files.b}, mappings: {id: b.id}}]";
  writeLoad(project, "id: INTEGER", `sources: {a: files.a}\nmappings: {id: a.id}\n${second}`);
  const ui = designer(page);
  await page.goto("/interfaces/t?dataset=1&select=target");
  await expect(page.getByRole("complementary")).toContainText("Loads dw.t");
  await ui.expectRows(["1", "2", "3"]);
  await expect(page.getByText("3 rows of 2 datasets combined")).toBeVisible();
  await ui.targetColumn("id").click();
  await ui.expectRows(["2", "3"]);
  await expect(page.getByText("2 rows of dataset 2 alone")).toBeVisible();
});

test("a variable without a default has a field in the preview, and at Run", async ({ page, project }) => {
  writeFile(project, "a", "id: INTEGER", ["1", "2", "3"]);
  writeLoad(project, "id: INTEGER", "sources: {a: files.a}\nfilters: [a.id >= $least]\nmappings: {id: a.id}");
  project.write("starwright.yaml", `${project.read("starwright.yaml")}variables: {least: {type: INTEGER}}\n`);
  const [ui, dialog] = [designer(page), page.getByRole("dialog")];
  await page.goto("/interfaces/t");
  await expect(page.getByText("until each variable above has a value")).toBeVisible();
  await ui.enter("Value of $least", "few");
  await expect(page.getByRole("alert")).toContainText("`few` is not a value of type INTEGER", SLOW);
  await ui.enter("Value of $least", "2");
  await ui.expectRows(["2", "3"]);
  await ui.button("Preview on all rows").click();
  await expect(page.getByText("2 rows from all of the data")).toBeVisible();

  await ui.button("Run").click();
  await expect(dialog.getByLabel("Value of $least")).toHaveValue("2");
  await dialog.getByLabel("Value of $least").fill("3");
  await page.keyboard.press("Enter");
  await expect(page.getByText("succeeded")).toBeVisible();
  expect(project.query("from dw.t")).toEqual(["id", "3"]);
  expect(project.read("starwright.yaml")).not.toContain("default");

  await page.goto("/interfaces/t?tab=sql");
  await expect(page.getByRole("alert")).toContainText("$least has no value");
  await expect(page.locator("body")).not.toContainText("--set");
});

test("the preview, Data and a link mark just the rows that a load rejects", async ({ page, project }) => {
  const rows = ["1;1,50;31.01.2024", "2;13.40;31.01.2024", "3;1,50;2024-13-01", "4;1,50;31.01.2024;more", "5;-1,00;"];
  project.write("data/p.csv", `id;price;day\n${rows.join("\n")}\n6;1.340;\n`);
  project.write(
    "models/files/p.yaml",
    `csv: {delimiter: ";", decimal: ",", date_format: "%d.%m.%Y"}
columns: {id: INTEGER, price: "DECIMAL(9,2)", day: DATE}
constraints: {positive: {check: price > 0}}
`,
  );
  const mappings = "mappings: {id: p.id, price: p.price, day: p.day}";
  writeLoad(project, 'id: INTEGER, price: "DECIMAL(9,2)", day: DATE', `sources: {p: files.p}\n${mappings}`);
  expect(project.cli("run").stderr).toContain("4 rows are rejected");
  const ui = designer(page);
  async function expectMarked(): Promise<void> {
    await expect(ui.preview.locator("tr.rejected")).toHaveCount(4, SLOW);
    await expect(ui.preview.locator("tbody tr:not(.rejected) td:first-child")).toHaveText(["1", "6"]);
    await expect(ui.preview.locator("td.bad", { hasText: "13.40" })).toBeVisible();
  }
  await page.goto("/models/files/p");
  await expectMarked();
  await page.getByRole("navigation").getByRole("link", { name: /^t\b/ }).last().click();
  await expect(page.getByText("Only the 4 rejects")).toBeVisible(SLOW);
  await expectMarked();
  await ui.button("Preview on all rows").click();
  await expect(page.getByText("from all of the data")).toBeVisible();
  await expectMarked();
  await page.goto(`/shared#${project.cli("share", "t", "--rows").stdout.trim().split("#").at(-1)}`);
  await expectMarked();
});

test("bad values are counted apart, and the counts follow the files and other programs' runs", async ({
  page,
  project,
}) => {
  const orders = ["1,1,1", "2,,1", "3,9,1", "4,1x,1", "5,2,1", "6x,1,1", "7,1,one"];
  writeFile(project, "orders", "id: INTEGER, customer: INTEGER, n: INTEGER", orders);
  writeFile(project, "ids", "id: INTEGER", numbers(7, String));
  writeFile(project, "customers", "id: INTEGER", ["1", "2", "2"]);
  writeLoad(
    project,
    "id: INTEGER",
    `sources: {o: files.orders, i: files.ids}
joins: [{left: o, right: i, condition: o.id = i.id}]
lookups: {k: {datastore: files.customers, match: {id: o.customer}}}
filters: [o.n > 0]
mappings: {id: k.id}`,
  );
  await page.goto("/interfaces/t");
  await designer(page).source("k").click();
  await expect(tally(page, "join")).toHaveText("7 → 6 1 bad", SLOW);
  await expect(tally(page, "filter")).toHaveText("keeps 86% 1 bad");
  await expect(page.getByRole("complementary").locator(".tally tr")).toHaveText([
    "matched 343%",
    "not assigned NULL114%",
    "missing NULL114%",
    "bad value reject114%",
    "several matches reject114%",
  ]);
  writeFile(project, "orders", "id: INTEGER, customer: INTEGER, n: INTEGER", ["1,1,1", "8,1,1"]);
  await expect(tally(page, "join")).toHaveText("2 → 1 1 unmatched");
  await expect(page.locator("[data-outcomes=k]")).toHaveText("100% matched");

  await designer(page).datastore("dw.t").click();
  await expect(page.getByText("No rows.")).toBeVisible();
  expect(project.cli("run").status).toBe(0);
  await designer(page).expectRows(["1"]);
});

test("on all rows, the preview judges a reference too", async ({ page, project }) => {
  writeFile(project, "a", "id: INTEGER", ["1", "2"]);
  project.write("models/dw/known.yaml", "columns: {id: INTEGER}\nconstraints: {pk: {primary_key: [id]}}\n");
  const body = "sources: {a: files.a}\nmappings: {id: a.id}";
  project.write("interfaces/known.yaml", `target: dw.known\n${body}\nfilters: [a.id = 1]\nload: {strategy: replace}\n`);
  expect(project.cli("run").status).toBe(0);
  writeLoad(project, "id: INTEGER", body);
  project.write("models/dw/t.yaml", "columns: {id: INTEGER}\nconstraints: {fk: {reference: [id], to: dw.known}}\n");
  await page.goto("/interfaces/t");
  await designer(page).button("Preview on all rows").click(SLOW);
  await expect(designer(page).preview.locator("tr.rejected")).toHaveText([/dw.known has no row for id = 2/]);
});
