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
  await expect(page.getByRole("alert").first()).toContainText("“Encoding”");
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

test("fixed widths are proposed, and adjusted over the file's lines", async ({ page, project }) => {
  const ui = designer(page);
  await choose(page, "bands.txt", Buffer.from("  1Under 20  AB 19\n  2Zürich    CD 59\n 10Over 60   EF 99\n"));
  await ui.expectRows(["1,Under 20,AB,19", "2,Zürich,CD,59", "10,Over 60,EF,99"]);
  await expect(page.getByLabel("Columns have fixed widths")).toBeChecked();
  await ui.button("As saved").click();
  const cut = (name: string) => page.getByRole("slider", { name: `End of ${name}` });
  const middle = async (name: string) => {
    const { x, y, width, height } = (await cut(name).boundingBox()) ?? { x: 0, y: 0, width: 0, height: 0 };
    return { x: x + width / 2, y: y + height - 30 };
  };
  await expect(cut("column_2")).toHaveAttribute("aria-valuenow", "13");
  const [first, second] = [await middle("column_1"), await middle("column_2")];
  const character = (second.x - first.x) / 10;

  await page.mouse.click(second.x + character, second.y);
  await expect(cut("column_3")).toHaveAttribute("aria-valuenow", "14");
  await page.mouse.move(second.x, second.y);
  await page.mouse.down();
  await page.mouse.move(second.x - 4 * character, second.y, { steps: 4 });
  await page.mouse.up();
  await expect(cut("column_2")).toHaveAttribute("aria-valuenow", "9");
  await cut("column_2").focus();
  for (const place of ["10", "11"]) {
    await page.keyboard.press("ArrowRight");
    await expect(cut("column_2")).toHaveAttribute("aria-valuenow", place);
  }
  await ui.button("Data").click();
  await ui.expectRows(["1,Under 20,A,B,19", "2,Zürich,C,D,59", "10,Over 60,E,F,99"]);

  await ui.button("As saved").click();
  await cut("column_3").click();
  await audit(page, "chosen-cut");
  await ui.button("Join column_5 to column_3").click();
  await ui.save();
  expect(project.read("models/files/bands.yaml").match(/(?<=width: )\d+/g)).toEqual(["3", "8", "4", "3"]);
  expect(project.cli("check").status).toBe(0);
});

test("units, totals and words for no value are shown, and can be corrected", async ({ page }) => {
  const ui = designer(page);
  await choose(page, "stock.csv", Buffer.from("item,weight\n,kg\nmug,2\npot,N/A\npan,3\nTotal,5\n"));
  await ui.expectRows(["mug,2", "pot,null", "pan,3"]);
  await expect(ui.field("Row of units")).toHaveValue("kg");
  await expect(page.getByRole("row", { name: "weight", exact: true }).getByLabel("No value")).toHaveValue("N/A");
  await audit(page, "margins");
  await ui.enter("Totals and notes", "");
  await ui.expectRows(["mug,2", "pot,null", "pan,3", "Total,5"]);
});

test("a list inside JSON can be chosen as the rows", async ({ page, project }) => {
  const ui = designer(page);
  project.write("data/orders.json", '[{"id": 7, "lines": [{"sku": "mug"}, {"sku": "pot"}]}]');
  project.write("models/src.yaml", "files: data\n");
  project.write("models/src/orders.yaml", "columns: {id: INTEGER}\n");
  await page.goto("/models/src/orders");
  await page.getByLabel("Inner list", { exact: true }).selectOption("lines");
  await ui.expectRows(["mug,7", "pot,7"]);
});
