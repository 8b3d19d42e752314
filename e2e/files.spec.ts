import type { Page } from "@playwright/test";
import { audit } from "./support/audit.ts";
import { designer, expect, test, writeEntity } from "./support/index.ts";

test.use({ viewport: { width: 1280, height: 720 } });

async function choose(page: Page, name: string, buffer: Buffer) {
  await page.goto("/");
  await page.getByLabel("Choose files").setInputFiles({ name, mimeType: "application/octet-stream", buffer });
}

test("a dropped budget is corrected, unpivoted and given its file's name", async ({ page, project }) => {
  const ui = designer(page);
  await choose(page, "budget.csv", Buffer.from("Plan für 2024\n\nKonto;Jan;Feb\nBüro;1.000,50;\nLohn;2;3\n", "latin1"));
  await expect(page.getByRole("alert").first()).toContainText("csv.encoding");
  await expect(page.getByRole("group", { name: "The top of the file" })).toContainText("Konto;Jan;Feb");
  await audit(page, "unreadable");
  await ui.enter("Encoding", "windows-1252");
  await ui.expectRows(["Büro,1000.50,null", "Lohn,2.00,3"]);
  await expect(page.getByRole("list", { name: "Detected" })).toContainText(/Semicolons.*The header is line 3/);

  await page.getByLabel("Turn columns into rows").check();
  await expect(ui.field("Columns to keep")).toHaveValue("Konto");
  await page.getByRole("row", { name: "name", exact: true }).getByLabel("Name", { exact: true }).fill("month");
  await page.getByLabel("Add the file's name as a column").check();
  const rows = ["Büro,Jan,1000.50", "Büro,Feb,null", "Lohn,Jan,2.00", "Lohn,Feb,3.00"];
  await ui.expectRows(rows.map((row) => `${row},budget.csv`));
  await audit(page, "unpivoted");
  await ui.save();
  expect(project.read("models/files/budget.yaml")).toMatch(/keep: \[Konto\],?\s+name: month/);
  expect(project.cli("check").status).toBe(0);

  await page.getByLabel("Turn columns into rows").uncheck();
  await ui.expectRows(["Büro,budget.csv,1000.50,null", "Lohn,budget.csv,2.00,3"]);
});

test("a preview is downloaded as a workbook, which is dropped back and narrowed", async ({ page, project }) => {
  const ui = designer(page);
  writeEntity(project);
  project.write("data/members.csv", "id,name,dimension\n1,=Paris,Entity\n2,Lyon,Entity\n");
  await page.goto("/interfaces/entity");
  await expect(ui.preview).toContainText("Lyon", { timeout: 60_000 });
  expect(String(await ui.download("CSV"))).toContain("1,'=Paris");
  await audit(page, "preview");

  await choose(page, "entity.xlsx", await ui.download("Excel"));
  await ui.expectRows(["1,=Paris", "2,Lyon"]);
  await expect(page.getByRole("list", { name: "Detected" })).toContainText("Rows from the sheet entity");
  await page.getByLabel("Sheet", { exact: true }).selectOption("entity");
  await ui.enter("Range", "B1");
  await expect(page.getByRole("region", { name: "Data" })).toContainText("there is no column `id`");
  await ui.button("Detect the columns afresh").click();
  await ui.expectRows(["=Paris", "Lyon"]);
  await ui.button("As saved").click();
  await audit(page, "workbook");
});
