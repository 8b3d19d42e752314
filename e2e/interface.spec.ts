import { designer, drag, expect, test, writeEntity } from "./support/index.ts";

const FILE = "interfaces/entity.yaml";

test.beforeEach(async ({ page, project }) => {
  writeEntity(project);
  await page.goto("/interfaces/entity");
});

test("the tab and the selection survive a reload", async ({ page }) => {
  const ui = designer(page);
  await ui.targetColumn("name").click();
  await page.getByRole("link", { name: "SQL" }).click();
  await page.reload();
  await expect(page.getByRole("group", { name: "SQL" })).toContainText("INSERT INTO");
  await expect(ui.field("Expression")).toHaveText("m.name");
});

test("a source, a join and a filter show their rows as the user types", async ({ page }) => {
  const ui = designer(page);
  await ui.source("p").click();
  await ui.expectRows(["1,EUR", "2,CHF", "3,USD", "9,GBP"]);
  await page.getByRole("button", { name: "inner join" }).click();
  await ui.expectRows(["1,Paris,Entity,1,EUR", "2,Lyon,Entity,2,CHF", "3,Cash,Account,3,USD"]);
  await page.getByRole("button", { name: "m.dimension" }).click();
  await ui.expectRows(["1,Paris,Entity,1,EUR", "2,Lyon,Entity,2,CHF"]);
  await ui.field("Condition").fill("m.id > 2");
  await ui.expectRows(["3,Cash,Account,3,USD"]);
  await expect(page.getByText("1 row from the whole of its sources")).toBeVisible();
  await ui.button("Preview on all rows").click();
  await expect(page.getByText("1 row from all of the data")).toBeVisible();
});

test("an expression shows its error, its fix and its type, and is checked in the database", async ({ page }) => {
  const ui = designer(page);
  await ui.targetColumn("currency").click();
  await ui.field("Expression").fill("lower(p.curency)");
  await expect(page.getByText("these rows leave out")).toBeVisible({ timeout: 45_000 });
  await ui.button("Use currency").click();
  await ui.expectRows(["1,Paris,eur", "2,Lyon,chf"]);
  await expect(page.getByText("Valid, gives VARCHAR")).toBeVisible();
  await ui.button("Check in the database").click();
  await expect(page.getByText("The database gives VARCHAR, on 2 rows")).toBeVisible();
  await ui.field("Expression").fill("hour(TIMESTAMPTZ '2024-01-01 00:00:00Z' AT TIME ZONE 'Asia/Tokyo')");
  await ui.expectRows(["1,Paris,9", "2,Lyon,9"]);
});

test("moving a box changes only the layout, Esc cancels, and undo takes back one gesture", async ({
  page,
  project,
}) => {
  const [ui, before] = [designer(page), project.read(FILE)];
  await ui.column("p.currency").hover();
  await page.mouse.down();
  await ui.targetColumn("currency").hover();
  await page.keyboard.press("Escape");
  await page.mouse.up();
  await expect(ui.button("Undo")).toBeDisabled();

  await drag(page, ui.source("p"), { within: ui.canvas, x: 300, y: 340 });
  await ui.source("m").click();
  await page.keyboard.press("Delete");
  await ui.button("Delete anyway").click();
  await expect(ui.targetColumn("name")).not.toContainText("m.name");
  await page.keyboard.press("Control+z");
  await ui.save();
  expect(project.read(FILE)).toBe(before);
  expect(project.read("layout/entity.yaml")).toContain("p:");
});

test("a broken file shows its line, leaves the others working, and opens once mended", async ({ page, project }) => {
  project.write("interfaces/other.yaml", "description: fine\nsorces: {}\n");
  await page.getByRole("link", { name: "other" }).click();
  await expect(page.getByRole("main")).toContainText("interfaces/other.yaml:2");
  await page.goBack();
  await page.reload();
  await expect(designer(page).targetColumn("name")).toContainText("m.name");
  await page.goForward();
  project.write("interfaces/other.yaml", "description: fine\n");
  await expect(designer(page).canvas).toBeVisible();
});

test("a save over someone else's change is refused until the user chooses", async ({ page, project }) => {
  const ui = designer(page);
  await drag(page, ui.column("p.currency"), ui.targetColumn("currency"));
  project.write(FILE, project.read(FILE).replace("  id: m.id", "  id: m.id\n  currency: m.dimension"));
  await ui.button("Save").click();
  await expect(page.getByRole("alert")).toContainText("someone else has changed");
  expect(project.read(FILE)).not.toContain("p.currency");
  await ui.button("Overwrite with mine").click();
  await expect.poll(() => project.read(FILE)).toContain("currency: p.currency");
});

test("a load that would lose stored values waits for the user's word", async ({ page, project }) => {
  const ui = designer(page);
  project.write(FILE, project.read(FILE).replace("replace", "append"));
  expect(project.cli("run").status).toBe(0);
  await expect(ui.target).toContainText("append");
  await ui.targetColumn("name").click();
  await ui.button("Remove column").click();
  await ui.button("Run").click();
  await ui.button("Discard those values and load").click();
  await expect(page.getByText("succeeded")).toBeVisible();
  expect(project.query("FROM dw.entity LIMIT 0")).toEqual(["id,currency"]);
});

test("each dataset of a combination has its own canvas, and a step is a source like any other", async ({
  page,
  project,
}) => {
  const ui = designer(page);
  project.write(
    "interfaces/extra.yaml",
    "sources: {p: files.properties}\nfilters: [p.member_id = 9]\nmappings: {id: p.member_id, code: p.currency}\n",
  );
  project.write(
    FILE,
    `${project.read(FILE)}combine:\n  - {operator: union_all, sources: {x: extra}, mappings: {id: x.id}}\n`,
  );
  await page.getByLabel("Dataset", { exact: true }).selectOption({ index: 1 });
  await expect(ui.source("m")).toHaveCount(0);
  await drag(page, ui.column("x.code"), ui.targetColumn("name"));
  await ui.expectRows(["9,GBP"]);
  await ui.canvas.click({ position: { x: 20, y: 400 } });
  await ui.expectRows(["1,Paris", "2,Lyon", "9,GBP"]);
});
