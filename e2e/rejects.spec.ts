import { readFileSync } from "node:fs";
import { designer } from "./support/designer.ts";
import { expect, test } from "./support/index.ts";
import type { Project } from "./support/project.ts";

function writePeople(project: Project, rows: string): void {
  project.write("data/people.csv", `id,email,age\n${rows}`);
  project.write("models/files/people.yaml", "columns: {id: INTEGER, email: VARCHAR, age: INTEGER}\n");
  project.write(
    "models/dw/person.yaml",
    "columns:\n  id: INTEGER\n  email: VARCHAR\n  age: INTEGER\nconstraints:\n  pk: {primary_key: [id]}\n",
  );
  project.write(
    "interfaces/person.yaml",
    "target: dw.person\nsources: {p: files.people}\nmappings: {id: p.id, email: p.email, age: p.age}\nload: {strategy: merge}\n",
  );
}

test.use({ previews: false });

test("a unique key and a check reject rows, and a corrected one is loaded by the next run", async ({
  page,
  project,
}) => {
  writePeople(project, "1,a@example.org,30\n2,b@example.org,-40\n3,=c@example.org,50\n4,=c@example.org,60\n");
  const ui = designer(page);
  await page.goto("/models/dw/person");
  await ui.button("Add unique key").click();
  const key = page.getByRole("group", { name: "unique_key" });
  await key.getByRole("textbox", { name: "Columns" }).fill("email");
  await key.getByRole("checkbox", { name: "In the database" }).check();
  await ui.button("Add check").click();
  await ui.field("Check").fill("age >= 0");
  await expect(key).toContainText("index pending");

  await page
    .getByRole("navigation")
    .getByRole("link", { name: /^person/ })
    .last()
    .click();
  await page.getByRole("link", { name: "Load", exact: true }).click();
  await ui.field("Most rejects").fill("unlimited");
  await ui.button("Run").click();
  await expect(page.getByRole("link", { name: "Rejects 3" })).toBeVisible();
  expect(project.query("select id from dw.person")).toEqual(["id", "1"]);
  await page.getByRole("link", { name: "Flow", exact: true }).click();
  await expect(page.getByRole("group", { name: "Flow of person" })).toContainText("2 unique_key");

  await page.getByRole("link", { name: "Rejects 3" }).click();
  const downloading = page.waitForEvent("download");
  await page.getByRole("group", { name: "Reasons" }).getByLabel("Download CSV").click();
  expect(readFileSync(await (await downloading).path(), "utf8")).toContain(",3,'=c@example.org,50");
  const row = page.getByRole("row", { name: /age >= 0 fails/ });
  await expect(row.locator(".bad")).toHaveText("-40");
  await row.getByRole("button", { name: "Correct" }).click();
  await expect(ui.field("age")).toBeFocused();
  await page.keyboard.type("forty\n");
  await expect(row).toContainText("is not a value of type INTEGER");
  await ui.field("age").fill("40");
  await page.keyboard.press("Enter");
  await expect(row).toContainText("corrected");
  await ui.button("Dismiss all 2").click();
  await expect(page.getByRole("link", { name: "Rejects", exact: true })).toBeVisible();

  await ui.button("Run").click();
  await expect(page.getByText("succeeded", { exact: true })).toBeVisible();
  expect(project.query("select id, age from dw.person order by id")).toEqual(["id,age", "1,30", "2,40"]);
  await page.goto("/models/dw/person");
  await expect(key).toContainText("index built");
});

test("a table's changes show before the run, and verify finds stored rows that break a new check", async ({
  page,
  project,
}) => {
  writePeople(project, "1,a@example.org,300\n");
  expect(project.cli("run").status).toBe(0);
  const ui = designer(page);
  await page.goto("/models/dw/person");
  await ui.button("Add check").click();
  await ui.field("Check").fill("age < 150");
  await ui.button("Verify stored rows").click();
  await expect(page.getByText("age < 150 fails for age = 300")).toBeVisible();

  const retype = async (type: string) => {
    await page.getByRole("row", { name: "age", exact: true }).getByLabel("Type").fill(type);
    await page.keyboard.press("Enter");
  };
  await retype("BIGINT");
  await expect(page.getByText("Change age from INTEGER to BIGINT")).toBeVisible();
  await retype("TINYINT");
  await expect(page.getByText(/would lose 1 of its stored values, such as "300"/)).toBeVisible();
});

test("closing missing rows adds the column that marks them", async ({ page, project }) => {
  writePeople(project, "1,a@example.org,30\n2,b@example.org,40\n");
  expect(project.cli("run").status).toBe(0);
  project.write("data/people.csv", "id,email,age\n1,a@example.org,30\n");
  await page.goto("/interfaces/person");
  await page.getByRole("link", { name: "Load", exact: true }).click();
  await page.getByRole("radio", { name: /^Close/ }).check();
  await expect(page.getByText("Add the column is_deleted")).toBeVisible();
  await designer(page).button("Run").click();
  await expect(page.getByText("succeeded", { exact: true })).toBeVisible();
  expect(project.query("select id, is_deleted from dw.person order by id")).toEqual([
    "id,is_deleted",
    "1,false",
    "2,true",
  ]);
});

test("a group is corrected in the line of its source", async ({ page, project }) => {
  writePeople(project, "1,a@example.org,30\n1,b@example.org,4O\n");
  project.write(
    "interfaces/person.yaml",
    "target: dw.person\nsources: {p: files.people}\nmappings: {id: p.id, age: sum(p.age)}\nload: {strategy: merge, max_rejects: 1}\n",
  );
  expect(project.cli("run").status).toBe(0);
  const ui = designer(page);
  await page.goto("/interfaces/person?tab=rejects");
  await ui.button("Correct").click();
  await expect(ui.field("age in data/people.csv:3")).toBeFocused();
  await page.keyboard.type("40\n");
  await expect(page.getByText("age: 4O → 40")).toBeVisible();
  await ui.button("Run").click();
  await expect(page.getByText("succeeded", { exact: true })).toBeVisible();
  expect(project.query("select id, age from dw.person")).toEqual(["id,age", "1,70"]);
});

test("a narrower key asks first, and the Load tab keeps first values and filtered rows", async ({ page, project }) => {
  writePeople(project, "1,a@example.org,30\n2,a@example.org,40\n");
  expect(project.cli("run").status).toBe(0);
  project.write("data/people.csv", "id,email,age\n2,a@example.org,41\n");
  const ui = designer(page);
  await page.goto("/interfaces/person?tab=load");
  const key = page.getByRole("group", { name: "Key", exact: true });
  await key.getByRole("checkbox", { name: "email" }).check();
  await key.getByRole("checkbox", { name: "id" }).uncheck();
  await page.getByRole("checkbox", { name: "Keep the first age" }).check();
  await page.getByRole("radio", { name: /^Leave in place/ }).check();
  await ui.button("Run").click();
  await expect(page.getByText(/1 row would be deleted$/)).toBeVisible();
  expect(project.read("interfaces/person.yaml")).toContain("filtered: keep");
  await ui.button("Go ahead and load").click();
  await expect(page.getByText("succeeded", { exact: true })).toBeVisible();
  expect(project.query("select id, age from dw.person")).toEqual(["id,age", "2,40"]);
});

test.describe("in the example", () => {
  test.use({ example: true, viewport: { width: 1280, height: 800 } });

  test("a correction starts in the value at fault, and one that a filter leaves out isn't called loaded", async ({
    page,
    project,
  }) => {
    expect(project.cli("run", "+fact_sales").status).toBe(0);
    const [ui, row] = [designer(page), page.getByRole("row", { name: /amount > 0 fails.*10004/ })];
    await page.goto("/interfaces/fact_sales?tab=rejects");
    await row.getByRole("button", { name: "Correct" }).click();
    await expect(ui.field("quantity in data/order_lines.parquet row 10")).toBeFocused();
    await expect(page.locator(".suspect small")).toHaveText(["quantity", "price"]);
    await ui.field("status in data/orders_2024.csv:5").fill("void");
    // The rejects are read again, and the form stays.
    const read = page.waitForResponse((it) => it.request().postData()?.includes('"constraint":"positive"') === true);
    project.write("data/stock.csv", `${project.read("data/stock.csv")}\n`);
    await read;
    await page.keyboard.press("Enter");
    await expect(row).toContainText("status: paid → void");
    expect(project.cli("run", "fact_sales").status).toBe(0);
    await expect(page.getByRole("region", { name: "The constraint positive, on amount, dropped" })).toContainText(
      "Not loaded",
    );
    await row.getByRole("button", { name: "Trace" }).click();
    await expect(page.getByRole("dialog")).toContainText(/o\.status <> 'void'.*drops/);
  });

  test("a bad value that spoils a join or a lookup is shown once, under its own name", async ({ page, project }) => {
    const orders = "data/orders_2024.csv";
    project.write(orders, project.read(orders).replace("10003,", "1000x3,").replace("10002,56,", "10002,5x6,"));
    project.cli("run", "+fact_sales");
    await page.goto("/interfaces/fact_sales?tab=rejects");
    const cause = (spoilt: string) =>
      page.getByRole("region", { name: `A value of the wrong type, which affects ${spoilt}`, exact: true });
    for (const [spoilt, column, values] of [
      ["order_id, line, sku, amount", "o.id", ["1000x3"]],
      ["customer_key", "o.customer_id", ["5x6", "5x6", "5x6", "5x6"]],
    ] as const) {
      await expect(cause(spoilt).getByRole("columnheader").first()).toHaveText(column);
      await expect(cause(spoilt).locator("td.bad")).toHaveText(values);
      await expect(cause(spoilt).getByRole("cell", { name: values[0], exact: true })).toHaveCount(values.length);
    }
  });
});
