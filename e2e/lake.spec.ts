import { ensureExtensions } from "../scripts/databases.ts";
import { audit } from "./support/audit.ts";
import { designer, expect, test } from "./support/index.ts";

test.use({ example: true, previews: false, viewport: { width: 1280, height: 720 } });

test.beforeAll(() => {
  test.setTimeout(600_000);
  process.env.STARWRIGHT_EXTENSIONS ||= ensureExtensions();
});

test("a lake is chosen, loaded, and read as an earlier run left it", async ({ page, project }) => {
  const [ui, main, slow] = [designer(page), page.getByRole("main"), { timeout: 60_000 }];
  await page.goto("/settings");
  await page.getByLabel("Storage", { exact: true }).selectOption("DuckLake, with a SQLite catalogue");
  await audit(page, "lake");
  await ui.save();
  expect(project.read("starwright.yaml")).toContain("ducklake:\n    catalog: lake.sqlite\n    files: lake\n");

  await page.goto("/interfaces/dim_product");
  await ui.button("Run").click();
  await expect(page.getByText(/2\d inserted/).first()).toBeVisible(slow);
  expect(project.cli("undo", "--yes").status).toBe(0);
  expect(project.cli("run", "dim_customer").status).toBe(0);

  await page.getByRole("link", { name: "Query" }).click();
  await ui.field("Query").fill("select count(*) from dw.dim_product");
  await ui.button("Run query").click();
  await expect(main).toContainText("the warehouse has no table dw.dim_product", slow);
  const at = async (run: string) => {
    await ui.field("As left by run").fill(run);
    await ui.field("As left by run").press("Enter");
  };
  await at("1");
  await expect(ui.preview.locator("td")).toHaveText([/^2\d$/], slow);
  await audit(page, "query-at");
  await at("9");
  await expect(main).toContainText("there is no run 9", slow);
});
