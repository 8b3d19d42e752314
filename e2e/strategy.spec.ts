import { designer, expect, test, writeEntity } from "./support/index.ts";

test.use({ previews: false });

test("a strategy is written on its page, chosen on the Load tab, and loads", async ({ page, project }) => {
  writeEntity(project);
  const key = "constraints: {pk: {primary_key: [id]}}\n";
  project.write("models/dw/entity.yaml", project.read("models/dw/entity.yaml") + key);
  const { button, create, enter, save } = designer(page);
  await page.goto("/");
  await create("Add strategy", "tagged");
  await button("Add an option").click();
  await enter("Name of option 1", "tag");
  await enter("Type of option 1", "VARCHAR");

  await page
    .getByRole("link", { name: /^entity/ })
    .last()
    .click();
  await page.getByRole("link", { name: "Load", exact: true }).click();
  await page.getByRole("radio", { name: "tagged" }).check();
  await expect(page.getByText("needs a value for its option").first()).toBeVisible();
  await enter("Option tag", "it's new");
  await page.getByRole("link", { name: "Edit the strategy tagged" }).click();

  const write = async (value: string) => {
    await page.locator(".cm-content").click();
    await page.keyboard.press("Control+a");
    await page.keyboard.insertText(`SELECT *, ${value} AS currency, 'insert' AS _op\nFROM incoming`);
  };
  await write("nobody");
  await expect(page.locator(".expression .problem")).toContainText(/nobody.*loading .?dw\.entity/s);
  await write("{{tag}}");
  await expect(page.locator(".expression .problem")).toHaveCount(0);
  await save();
  expect(project.read("strategies/tagged.yaml")).toContain("changes: |-\n  SELECT *, {{tag}} AS currency");
  expect(project.cli("run").status).toBe(0);
  expect(project.query("from dw.entity order by id")).toEqual([
    "id,name,currency",
    "1,Paris,it's new",
    "2,Lyon,it's new",
  ]);
});
