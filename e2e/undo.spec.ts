import { designer, expect, type Project, test } from "./support/index.ts";

function load(project: Project, rows: number): number | null {
  project.write("data/sales.csv", `id\n${Array.from({ length: rows }, (_, id) => `${id}\n`).join("")}`);
  return project.cli("run").status;
}

const count = (project: Project) => Number(project.query("select count(*) from dw.sale")[1]);

test.use({ previews: false });

test.beforeEach(({ project }) => {
  project.write("models/files/sales.yaml", "columns: {id: INTEGER}\n");
  project.write("models/dw/sale.yaml", "columns: {id: {type: INTEGER, role: natural_key}}\n");
  const flow = "sources: {s: files.sales}\nmappings: {id: s.id}\nload: {strategy: merge, missing: delete}\n";
  project.write("interfaces/sale.yaml", `target: dw.sale\n${flow}`);
  expect(load(project, 30)).toBe(0);
});

test("a run's page shows what its undo would change, and then undoes it", async ({ page, project }) => {
  load(project, 26);
  const ui = designer(page);
  await page.goto("/runs");
  await expect(page.getByRole("listitem").filter({ hasText: "Run 2" })).toContainText("4 deleted");
  await page.getByRole("link", { name: "Run 2" }).click();
  await ui.button("Undo this run").click();
  await expect(page.getByRole("group", { name: "Undo this run" })).toContainText("dw.sale4 earlier rows put back");
  expect(count(project)).toBe(26);
  await ui.button("Undo the run").click();
  await expect(page.getByRole("heading", { name: "Run 3" })).toBeVisible();
  await expect(page.getByText("undo of run 2")).toBeVisible();
  expect(count(project)).toBe(30);
  await page.goto("/runs/2");
  await expect(page.getByText("undone by 3")).toBeVisible();
  await expect(ui.button("Undo this run")).toHaveCount(0);
});

test("a short source asks before its rows are deleted, and the limit can be set", async ({ page, project }) => {
  expect(load(project, 5)).toBe(1);
  const ui = designer(page);
  await page.goto("/interfaces/sale?tab=load");
  await ui.enter("Most deletions", "3");
  await ui.button("Run").click();
  const questions = page.getByRole("group", { name: "Questions" });
  await expect(questions).toContainText("25 of the 30 keys of dw.sale");
  await expect(questions).toContainText("“Most deletions” allows 3");
  expect(count(project)).toBe(30);
  await ui.button("Delete those rows and load").click();
  await expect(page.getByText("succeeded", { exact: true }).first()).toBeVisible();
  expect(count(project)).toBe(5);
});
