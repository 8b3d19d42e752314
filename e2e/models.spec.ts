import { designer, expect, test } from "./support/index.ts";

test("a new model's file is reversed, then given a filter, a check and a key", async ({ page, project }) => {
  const ui = designer(page);
  project.write("data/crm/Order Lines.csv", "id;price\n1;2,50\n2;4,00\n");
  await page.goto("/");
  await ui.create("Add model", "crm");
  await ui.button("Reverse Order Lines.csv").click();
  await ui.expectRows(["1,2.50", "2,4.00"]);

  await ui.button("Add filter").click();
  await expect(ui.field("Filter")).toBeFocused();
  await page.keyboard.type("price > 3");
  await ui.button("Add check").click();
  await ui.field("Check").fill("id > 0");
  const row = (name: string) => page.getByRole("row", { name, exact: true });
  await row("id").getByLabel("Key").check();
  await row("id").getByLabel("Type").fill("INTEGR");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("did you mean INTEGER?");
  await expect(row("id").getByLabel("Type")).toHaveValue("INTEGER");
  await row("price").getByLabel("Name", { exact: true }).fill("cost");
  await ui.save();

  const saved = project.read("models/crm/order_lines.yaml");
  for (const part of ["cost > 3", "also_named: [price]", "primary_key: [id]", "id > 0"]) expect(saved).toContain(part);
  expect(project.cli("check").status).toBe(0);
});
