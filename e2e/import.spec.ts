import type { Page } from "@playwright/test";
import { audit } from "./support/audit.ts";
import { designer, expect, MEMBERS, PROPERTIES, type Project, test } from "./support/index.ts";

test.use({ permissions: ["clipboard-write"], viewport: { width: 1280, height: 720 } });

const QUERY = `with entities as (select * from files.members where dimension = 'Entity')
select e.name, count(p.currency) as currencies
from entities e left join files.properties p on p.member_id = e.id
group by 1`;
const ROWS = ["name,currencies", "Lyon,1", "Paris,1"];

async function paste(page: Page, project: Project, sql: string): Promise<void> {
  project.write("data/members.csv", MEMBERS);
  project.write("data/properties.csv", PROPERTIES);
  project.write("interfaces/entity.yaml", "{}\n");
  expect(project.cli("reverse", "files").status).toBe(0);
  await page.goto("/interfaces/entity");
  await designer(page).canvas.click({ position: { x: 200, y: 300 } });
  await page.evaluate((text) => navigator.clipboard.writeText(text), sql);
  await page.keyboard.press("Control+v");
}

test("a pasted query becomes a drawing that loads, and goes to SQL and back", async ({ page, project }) => {
  const ui = designer(page);
  // As an editor on Windows gives it.
  await paste(page, project, `\ufeff${QUERY.replaceAll("\n", "\r\n")};`);
  await expect(ui.source("e")).toBeVisible();
  await expect(ui.source("p")).toBeVisible();
  await expect(ui.targetColumn("currencies")).toBeVisible();
  await expect(page.getByText("is drawn")).toBeVisible();
  await audit(page, "pasted");

  await ui.button("Undo").click();
  await expect(ui.datastore("dw.entity")).toHaveCount(0);
  await ui.button("Redo").click();
  await ui.button("Run").click();
  await expect(page.getByText("2 inserted").first()).toBeVisible();
  expect(project.query("from dw.entity order by name")).toEqual(ROWS);

  await page.getByRole("link", { name: "SQL", exact: true }).click();
  await audit(page, "convert");
  await ui.button("Convert to SQL").click();
  await expect(ui.button("Draw it")).toBeVisible();
  await audit(page, "converted");
  await ui.save();
  expect(project.read("interfaces/entity.yaml")).toContain("LEFT JOIN files.properties AS p");
  expect(project.cli("verify", "entity").status).toBe(0);

  await ui.button("Draw it").click();
  await expect(ui.source("p")).toBeVisible();
  await ui.save();
  expect(project.read("interfaces/entity.yaml")).not.toContain("sql:");
  expect(project.cli("verify", "entity").status).toBe(0);
});

test("a pasted query with an error can be mended, and one that can't be drawn says why", async ({ page, project }) => {
  const ui = designer(page);
  await paste(page, project, "select name\nfrom files.member order by id limit 1");
  await expect(page.getByRole("dialog")).toContainText("line 2, column 6");
  await audit(page, "paste-sql");
  await ui.field("Query").fill("select name from files.members order by id limit 1");
  await ui.button("Import").click();
  await expect(page.getByText("a drawing has no LIMIT")).toBeVisible();
  await ui.button("Draw it").click();
  await expect(page.getByText("it can't be drawn")).toBeVisible();
  await ui.save();
  expect(project.cli("run").status).toBe(0);
  expect(project.query("from dw.entity")).toEqual(["name", "Paris"]);
});
