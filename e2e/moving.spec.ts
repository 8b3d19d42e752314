import { ensureExtensions } from "../scripts/databases.ts";
import { audit } from "./support/audit.ts";
import { designer, expect, test } from "./support/index.ts";

test.use({ example: true, previews: false, viewport: { width: 1280, height: 720 } });

test.beforeAll(() => {
  test.setTimeout(600_000);
  process.env.STARWRIGHT_EXTENSIONS ||= ensureExtensions();
});

test("the warehouse moves to a lake, and keeps its runs", async ({ page, project }) => {
  const [ui, dialog, slow] = [designer(page), page.getByRole("dialog"), { timeout: 60_000 }];
  project.cli("run", "dim_product");
  await page.goto("/settings");
  await ui.button("Move the warehouse…").click();
  await audit(page, "move");
  await dialog.getByLabel("New catalogue file").fill("warehouse.sqlite");
  await dialog.getByRole("button", { name: "Move" }).click();
  await expect(dialog).toContainText("has the history of the warehouse", slow);
  await dialog.getByLabel("New catalogue file").fill("shop.sqlite");
  await dialog.getByRole("button", { name: "Move" }).click();
  await expect(dialog).toContainText(/Copied 2\d rows in 1 table/, slow);
  await audit(page, "moved");
  await ui.button("Close").click();
  await expect(ui.field("Catalogue file")).toHaveValue("shop.sqlite");
  await page.goto("/runs/1");
  await expect(page.getByRole("main")).toContainText("dim_product");
  expect(project.cli("run", "dim_product").stderr).toContain("is up to date");
});
