import { designer, expect, test, writeEntity } from "./support/index.ts";

test.beforeEach(({ project }) => writeEntity(project));

test("what is typed before the editor has loaded is kept, with the cursor and the focus", async ({ page, project }) => {
  const ui = designer(page);
  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route("**/assets/editor.js", (route) => held.then(() => route.continue()));
  await page.goto("/interfaces/entity");
  await ui.targetColumn("name").dblclick();
  await expect(page.locator("textarea")).toBeFocused();
  await page.keyboard.type(" || 'ac'");
  await page.keyboard.press("ArrowLeft");
  await page.keyboard.press("ArrowLeft");
  release();
  await expect(page.locator(".cm-content")).toBeFocused();
  await page.keyboard.type("b");
  await ui.save();
  expect(project.read("interfaces/entity.yaml")).toContain("m.name || 'abc'");

  await page.keyboard.press("Control+z");
  await expect(ui.field("Expression")).toHaveText("m.name");
  await page.keyboard.press("Tab");
  await expect(ui.button("Check in the database")).toBeFocused();
});

test("columns, functions and variables are completed", async ({ page, project }) => {
  const ui = designer(page);
  project.write("data/members.csv", "id,name,dimension,Post code\n1,Paris,Entity,x75\n");
  project.write(
    "models/files/members.yaml",
    "resource: members.csv\ncolumns: {id: BIGINT, name: VARCHAR, dimension: VARCHAR, Post code: VARCHAR}\n",
  );
  project.write("starwright.yaml", "format: 1\nname: shop\nvariables:\n  suffix: {type: VARCHAR, default: z}\n");
  await page.goto("/interfaces/entity");
  await ui.expectRows(["1,Paris"]);
  await ui.targetColumn("currency").dblclick();
  await expect(page.locator(".cm-content")).toBeFocused();
  await ui.complete("uppe", "upper");
  await ui.complete("m.Po", 'm."Post code"');
  await ui.complete(" || $s", "$suffix");
  await expect(ui.field("Expression")).toHaveText('upper(m."Post code" || $suffix)');
  await ui.expectRows(["1,Paris,X75Z"]);

  await page.keyboard.type(" || m.");
  await expect(page.getByRole("listbox", { name: "Completions" })).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(page.getByRole("listbox", { name: "Completions" })).toHaveCount(0);
  await expect(ui.field("Expression")).toBeFocused();
});

test("errors are underlined where they are, and their fixes can be undone", async ({ page }) => {
  const ui = designer(page);
  await page.goto("/interfaces/entity?select=target&column=name");
  const [field, underlined] = [ui.field("Expression"), page.locator(".cm-content .wrong")];
  await field.fill("'é😀' || lowr(p.curency)");
  await expect(underlined).toHaveText("curency");
  await expect(field).toHaveAttribute("aria-invalid", "true");
  await ui.button("Use currency").click();
  await expect(underlined).toHaveText("lowr", { timeout: 45_000 });
  await ui.button("Use lower").click();
  await ui.expectRows(["1,é😀eur", "2,é😀chf"]);
  await expect(field).toBeFocused();
  await page.keyboard.press("Control+z");
  await expect(field).toHaveText("'é😀' || lowr(p.currency)");
});

test("an interface that previews on the server has types and errors too", async ({ page }) => {
  const ui = designer(page);
  await page.goto("/interfaces/entity?select=target&column=name");
  await ui.field("Expression").fill("now() AT TIME ZONE 'Asia/Tokyo'");
  await expect(page.getByText("Valid, gives TIMESTAMP", { exact: false })).toBeVisible();
  await ui.field("Expression").fill("yeer(now())");
  await expect(ui.button("Use year")).toBeVisible();
});
