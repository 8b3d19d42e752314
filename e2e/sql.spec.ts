import { audit } from "./support/audit.ts";
import { designer, drag, expect, type Project, test } from "./support/index.ts";

test.use({ viewport: { width: 1280, height: 720 } });

function writeParts(project: Project): void {
  project.write("data/parts.csv", "parent,child,n\nbike,wheel,2\nwheel,spoke,32\n");
  project.write("models/files/parts.yaml", "columns: {parent: VARCHAR, child: VARCHAR, n: INTEGER}\n");
  project.write("models/dw/needs.yaml", "columns: {child: VARCHAR}\n");
}

test("a query is typed with completion, previewed, saved line for line, and loaded", async ({ page, project }) => {
  const ui = designer(page);
  writeParts(project);
  project.write("interfaces/needs.yaml", "target: dw.needs\nload: {strategy: replace}\n");
  await page.goto("/interfaces/needs");
  await ui.button("Write SQL instead").click();
  await expect(page.locator(".cm-content")).toBeFocused();
  await ui.complete("FROM files.par", "files.parts");
  await page.keyboard.type(" p -- all of them\n");
  await ui.complete("SELECT p.chi", "p.child");
  await page.keyboard.type(", m * 2 AS twice ");
  await expect(page.locator("[data-query] .wrong")).toHaveText(["m", "twice"]);
  await ui.field("Query").fill("FROM files.parts p -- all of them\nSELECT p.child, n * 2 AS twice");

  const twice = page.getByRole("listitem", { name: "twice" });
  await expect(twice).toContainText("integer");
  await audit(page, "step-query");
  await twice.getByRole("button", { name: "Add to target" }).click();
  await ui.expectRows(["wheel,4", "spoke,64"]);
  await ui.save();
  expect(project.read("interfaces/needs.yaml")).toContain(
    "sql: |-\n  FROM files.parts p -- all of them\n  SELECT p.child",
  );

  await page.getByRole("link", { name: "Flow" }).click();
  await expect(page.locator(".diagram")).toContainText("files.parts");
  await audit(page, "step-query-flow");
  expect(project.cli("run").status).toBe(0);
  expect(project.query("from dw.needs order by twice")).toEqual(["child,twice", "wheel,4", "spoke,64"]);
});

test("a lookup is dropped on a query's column, and a function is edited in the settings", async ({ page, project }) => {
  const ui = designer(page);
  writeParts(project);
  project.write("data/prices.csv", "child,price\nwheel,50\nspoke,1\n");
  project.write("models/files/prices.yaml", "columns: {child: {type: VARCHAR, role: natural_key}, price: INTEGER}\n");
  project.write("models/dw/needs.yaml", "columns: {child: VARCHAR, n: INTEGER, price: INTEGER}\n");
  project.write(
    "interfaces/needs.yaml",
    "target: dw.needs\nsql: SELECT child, n FROM files.parts\nload: {strategy: replace}\n",
  );
  await page.goto("/settings");
  await ui.button("Add function").click();
  const functions = page.getByRole("table", { name: "Functions" });
  await functions.getByLabel("Name").fill("spare");
  await page.keyboard.press("Enter");
  await functions.getByRole("row", { name: "spare" }).locator(".cm-content").fill("y + 1");
  await expect(functions).toContainText("is no parameter");
  await functions.locator(".cm-content").fill("x + 1");
  await functions.scrollIntoViewIfNeeded();
  await audit(page, "functions");
  await ui.save();
  expect(project.read("starwright.yaml")).toContain("spare: {of: [x], is: x + 1}");

  await page.goto("/interfaces/needs");
  await page.locator(".cm-content").fill("FROM files.parts SELECT child,");
  await ui.complete(" spar", "spare");
  await page.keyboard.type("n");
  await page.keyboard.press("End");
  await page.keyboard.type(" AS n ");
  await ui.expectRows(["wheel,3", "spoke,33"]);

  await ui.button("Canvas").click();
  await drag(page, ui.datastore("files.prices"), ui.targetColumn("price"));
  await expect(ui.targetColumn("price")).toContainText("prices.price");
  await audit(page, "step-query-canvas");
  await ui.button("Query").click();
  await ui.expectRows(["wheel,3,50", "spoke,33,1"]);
});
