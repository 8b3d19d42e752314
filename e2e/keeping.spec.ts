import { readFileSync } from "node:fs";
import type { Page } from "@playwright/test";
import { designer, expect, type Project, test } from "./support/index.ts";

const CUSTOMER = "models/dw/dim_customer.yaml";

test.use({ example: true, previews: false });

const state = (page: Page, text: string) => expect(page.getByText(text, { exact: true })).toBeVisible();
const cell = (page: Page, column: string, label: string) =>
  page.getByRole("row", { name: column, exact: true }).getByLabel(label, { exact: true });

/** Changes an unrelated file, and waits until the page has taken that in. */
async function touch(page: Page, project: Project, name: string) {
  project.write(`interfaces/${name}.yaml`, "description: made elsewhere\n");
  await expect(page.getByRole("link", { name })).toBeVisible();
}

async function run(page: Page) {
  const started = page.waitForResponse((it) => it.request().method() === "POST" && /\/api\/runs(\?|$)/.test(it.url()));
  await designer(page).button("Run").click();
  await started;
  await expect(designer(page).button("Run")).toBeEnabled({ timeout: 60_000 });
}

test.describe("a stored column", () => {
  const versions = (project: Project, column: string) =>
    project.query(`SELECT ${column} AS value FROM dw.dim_customer WHERE customer_key > 0 ORDER BY customer_key`);

  test.beforeEach(async ({ page, project }) => {
    expect(project.cli("run", "dim_customer").status).toBe(0);
    await page.goto("/interfaces/dim_customer");
  });

  test("keeps its values when a rename is run and undone", async ({ page, project }) => {
    const [ui, cities, file] = [designer(page), versions(project, "city"), project.read(CUSTOMER)];
    await ui.targetColumn("city").click();
    await ui.enter("Name", "town");
    await run(page);
    expect(versions(project, "town")).toEqual(cities);
    await ui.button("Undo").click();
    await run(page);
    expect(versions(project, "city")).toEqual(cities);
    expect(project.read(CUSTOMER)).toBe(file);
  });

  test("that is removed is asked about, though another takes its name", async ({ page, project }) => {
    const [ui, cities] = [designer(page), versions(project, "city")];
    await ui.targetColumn("segment").click();
    await ui.button("Remove column").click();
    await ui.save();
    await ui.targetColumn("city").click();
    await ui.enter("Name", "segment");
    await run(page);
    await expect(page.getByText(/dim_customer\.segment would lose/).first()).toBeVisible();
    await expect(page.getByText(/dim_customer\.city would lose/)).toHaveCount(0);
    await page.getByRole("button", { name: /^Discard/ }).click();
    await expect(page.getByText("succeeded").first()).toBeVisible({ timeout: 60_000 });
    expect(versions(project, "segment")).toEqual(cities);
  });
});

test.describe("text that is being typed", () => {
  test("outlasts a change on disk and a reload", async ({ page, project }) => {
    const ui = designer(page);
    await page.goto("/interfaces/fact_sales");
    await ui.targetColumn("amount").click();
    await ui.field("Name").selectText();
    await page.keyboard.type("net_");
    await state(page, "Unsaved");
    await touch(page, project, "first");
    await page.keyboard.type("val");
    await page.reload();
    await expect(ui.field("Name")).toHaveValue("net_val");
    await page.keyboard.type("ue");
    await page.keyboard.press("Enter");
    await ui.save();
    expect(project.read("interfaces/fact_sales.yaml")).toContain("net_value: l.quantity");
  });

  test("stays with its column when another comes before it", async ({ page, project }) => {
    await page.goto("/models/dw/dim_customer");
    const notes = page.getByRole("group", { name: "Notes on city" }).getByLabel("Description");
    const insert = async (name: string) => {
      project.write(CUSTOMER, project.read(CUSTOMER).replace("  name:", `  ${name}: VARCHAR\n  name:`));
      await expect(cell(page, name, "Name")).toBeVisible();
    };
    await cell(page, "city", "Name").click();
    await notes.pressSequentially("Where ");
    await insert("email");
    await expect(notes).toBeFocused();
    await page.keyboard.type("they ");
    await page.reload();
    await expect(notes).toBeFocused();
    await page.keyboard.type("live");
    await cell(page, "segment", "Name").fill("market");
    await insert("phone");
    await expect(cell(page, "segment", "Name")).toBeFocused();
    await designer(page).save();
    const saved = project.read(CUSTOMER);
    expect(saved).toContain("city: {type: VARCHAR, on_change: add_row, description: Where they live}");
    expect(saved).toContain("market: {type: VARCHAR, also_named: [segment]}");
  });

  for (const isReloaded of [false, true]) {
    test(`conflicts with another's change of that field${isReloaded ? ", after a reload" : ""}`, async ({
      page,
      project,
    }) => {
      const [ui, file] = [designer(page), "interfaces/fact_sales.yaml"];
      if (isReloaded) await page.route("**/api/events*", () => {});
      await page.goto("/interfaces/fact_sales");
      await ui.field("Description").fill("Mine");
      const theirs = project.read(file).replace(/^description: .*/m, "description: Theirs");
      project.write(file, theirs.replace("filters:\n", "$&  - l.line < 99\n"));
      if (isReloaded) await page.reload();
      await expect(page.locator(".pill.filter")).toHaveCount(2);
      await expect(ui.field("Description")).toHaveValue("Mine");
      await page.keyboard.press("Control+s");
      await expect(page.getByRole("dialog")).toContainText(/changed 1 thing.*Theirs.*Mine/);
      expect(project.read(file)).toContain("description: Theirs");
      await ui.button(isReloaded ? "Take theirs" : "Overwrite with mine").click();
      await state(page, "Saved");
      await expect(ui.field("Description")).toHaveValue(isReloaded ? "Theirs" : "Mine");
      expect(project.read(file)).toContain(isReloaded ? "description: Theirs" : "description: Mine");
      expect(project.read(file).match(/l\.line < 99/g)).toHaveLength(1);
    });
  }

  test("conflicts with another's change of the same column's type", async ({ page, project }) => {
    const [ui, file] = [designer(page), "models/dw/fact_sales.yaml"];
    await page.goto("/interfaces/fact_sales?select=target&column=line");
    await page.getByLabel("Type", { exact: true }).fill("BIGINT");
    project.write(file, project.read(file).replace("line: INTEGER", "line: SMALLINT"));
    await touch(page, project, "first");
    await page.keyboard.press("Enter");
    await ui.button("▲ Also changed on disk: compare").click();
    await expect(page.getByRole("dialog")).toContainText(/SMALLINT.*BIGINT/);
  });

  test("waits while the browser goes back a page", async ({ page }) => {
    await page.goto("/");
    await page.getByRole("link", { name: "nightly" }).first().click();
    await designer(page).field("Description").fill("Half a thought");
    await page.goBack();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("overview");
    await page.goForward();
    await expect(designer(page).field("Description")).toHaveValue("Half a thought");
  });

  test("is shown if its column goes", async ({ page, project }) => {
    await page.goto("/models/dw/dim_customer");
    await cell(page, "segment", "Name").fill("market");
    project.write(CUSTOMER, project.read(CUSTOMER).replace("  segment: VARCHAR\n", ""));
    await expect(page.getByText("You had typed: market")).toBeVisible();
    await expect(cell(page, "valid_from", "Name")).toHaveValue("valid_from");
    await state(page, "Saved");
  });
});

test("Undo outlasts a file that is broken and mended", async ({ page, project }) => {
  const [ui, other] = [designer(page), "interfaces/dim_product.yaml"];
  await page.goto("/interfaces/dim_customer");
  await ui.enter("Description", "Mine");
  const sound = project.read(other);
  project.write(other, "target: [");
  await touch(page, project, "first");
  project.write(other, sound);
  await touch(page, project, "second");
  await ui.button("Undo").click();
  await expect(ui.field("Description")).toHaveValue(/^Keeps a version/);
  await state(page, "Saved");
});

test("Ctrl+Z in a field undoes its edit, and before Enter only its text", async ({ page }) => {
  const ui = designer(page);
  await page.goto("/interfaces/dim_customer");
  await ui.targetColumn("segment").click();
  const type = page.getByLabel("Type", { exact: true });
  await ui.enter("Type", "DATE");
  await expect(ui.targetColumn("segment")).toContainText("date");
  await page.keyboard.type("x");
  await page.keyboard.press("Control+z");
  await expect(type).toHaveValue("DATE");
  await page.keyboard.press("Control+z");
  await expect(type).toHaveValue("VARCHAR");
  await expect(ui.targetColumn("segment")).toContainText("varchar");
  await state(page, "Saved");
  await page.keyboard.press("Control+y");
  await expect(type).toHaveValue("DATE");
});

test("a deletion that is saved and undone gives the file back as it was", async ({ page, project }) => {
  const [ui, file] = [designer(page), "interfaces/dim_product.yaml"];
  const text = project.read(file);
  await page.goto("/interfaces/dim_product");
  await ui.button("Delete interface").click();
  await page
    .getByRole("dialog")
    .getByRole("button", { name: /^Delete/ })
    .click();
  await ui.save();
  expect(project.exists(file)).toBe(false);
  await page.keyboard.press("Control+z");
  await state(page, "Unsaved");
  await ui.save();
  expect(project.read(file)).toBe(text);
});

test("trying another strategy and going back changes nothing", async ({ page, project }) => {
  const files = () => ["interfaces/fact_orders.yaml", "models/dw/fact_orders.yaml"].map((it) => project.read(it));
  const before = files();
  await page.goto("/interfaces/fact_orders");
  await page.getByRole("link", { name: "Load", exact: true }).click();
  for (const other of ["Replace", "Snapshot"]) {
    await page.getByRole("radio", { name: new RegExp(`^${other}`) }).check();
    await state(page, "Unsaved");
    await designer(page).save();
    await page.getByRole("radio", { name: /^Merge/ }).check();
    await expect(designer(page).field("Lookback")).toHaveValue("3 days");
    await designer(page).save();
    expect(files()).toEqual(before);
  }
});

test("a join that is made a cross join and back has its condition", async ({ page }) => {
  await page.goto("/interfaces/fact_sales");
  await designer(page).canvas.getByRole("button", { name: /join/i }).first().click();
  await page.getByLabel("Kind").selectOption("cross");
  await state(page, "Unsaved");
  await page.getByLabel("Kind").selectOption("inner");
  await expect(page.getByRole("complementary", { name: "Inspector" })).toContainText("l.order_id = o.id");
  await state(page, "Saved");
});

test.describe("a shared link", () => {
  async function add(page: Page, link: string) {
    await page.goto(link.slice(link.indexOf("/shared#")).trim());
    await designer(page).button("Add to my project").click();
    return page.getByRole("dialog", { name: "Added" });
  }

  test("brings its datastore's filter, where the project's has none", async ({ page, project }) => {
    const [link, file] = [project.cli("share", "dim_customer").stdout, "models/shop/customers.yaml"];
    project.write(file, project.read(file).replace(/filters:\n.*\n/, ""));
    await expect(await add(page, link)).toContainText("added as `shop.customers_2`");
    await designer(page).button("Close").click();
    await designer(page).save();
    expect(project.cli("run", "dim_customer", "dim_customer_2").status).toBe(0);
    const tests = (table: string) => project.query(`SELECT count(*) > 0 FROM dw.${table} WHERE segment = 'test'`)[1];
    expect([tests("dim_customer"), tests("dim_customer_2")]).toEqual(["true", "false"]);
  });

  test("asks for the files of a source that is new", async ({ page, project }) => {
    const [link, file] = [project.cli("share", "dim_product").stdout, "models/shop/products.yaml"];
    const data = readFileSync(project.path("data/products.csv"));
    project.write(file, "columns:\n  other: VARCHAR\n");
    const dialog = await add(page, link);
    const upload = { name: "catalogue.csv", mimeType: "text/csv", buffer: data };
    await dialog.getByLabel("Files of shop.products_2").setInputFiles(upload);
    await expect(dialog).toContainText("It can be read now");
    await designer(page).button("Close").click();
    await designer(page).save();
    expect(project.cli("run", "dim_product_2").status).toBe(0);
    expect(project.query("SELECT count(*) > 0 FROM dw.dim_product_2")[1]).toBe("true");
  });
});
