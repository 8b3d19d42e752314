import type { Page } from "@playwright/test";
import { audit } from "./support/audit.ts";
import { designer, expect, test } from "./support/index.ts";

test.use({ example: true, viewport: { width: 1280, height: 720 } });
test.setTimeout(240_000);

const link = (page: Page, name: string) => page.getByRole("link", { name: RegExp(`^${name}`) }).click();

test("the project's pages are clean", async ({ page, project }) => {
  const ui = designer(page);
  expect(project.cli("run").status).toBe(0);
  await page.goto("/");
  await expect(page.getByRole("main")).toContainText("succeeded");
  await audit(page, "home");
  await page.getByLabel("Datastore to trace").selectOption("dw.fact_sales");
  await audit(page, "trace");
  await ui.datastore("shop.orders").click();
  await expect(ui.preview).toBeVisible();
  await audit(page, "datastore");
  await ui.button("Delete datastore").click();
  await audit(page, "delete");
  await ui.button("Cancel").click();
  await page.getByRole("banner").getByRole("link", { name: "shop" }).click();
  await audit(page, "model");
  await ui.button("Rename model").click();
  await audit(page, "rename");
  await ui.button("Cancel").click();
  await link(page, "Runs");
  await expect(page.getByRole("link", { name: "Run 1" })).toBeVisible();
  await audit(page, "runs");
  await link(page, "Run 1");
  await expect(page.locator("details").first()).toBeVisible();
  await audit(page, "run");
  project.write("interfaces/slip.yaml", "target: dw.fact_sales\nsorces:\n  o: shop.orders\n");
  await link(page, "slip");
  await audit(page, "broken");
});

test("an interface's tabs, dialogs and link are clean", async ({ page, project }) => {
  const ui = designer(page);
  await page.goto("/interfaces/fact_sales?select=target&column=amount");
  await expect(ui.preview).toBeVisible({ timeout: 45_000 });
  for (const tab of ["Mapping", "Flow", "SQL", "Load", "Rejects"]) {
    await link(page, tab);
    await audit(page, tab.toLowerCase());
  }
  await ui.button("Share").click();
  await page.getByLabel("Include sample rows").check();
  await expect(page.getByText("Anyone with the link")).toBeVisible();
  await audit(page, "share");
  const shared = await ui.field("Link that contains the interface").inputValue();
  await ui.button("Close").click();

  const file = "models/dw/fact_sales.yaml";
  await page.getByRole("checkbox", { name: "Required" }).click();
  project.write(file, project.read(file).replace(/ {2}amount:.*\n/, ""));
  await ui.button("Save").click();
  await expect(page.getByRole("dialog")).toBeVisible();
  await audit(page, "conflict");
  await ui.button("Take theirs").click();

  await page.goto(shared);
  await ui.targetColumn("amount").click();
  await expect(ui.preview).toBeVisible({ timeout: 45_000 });
  await audit(page, "shared");
  await page.goto(shared.slice(0, 200));
  await expect(page.getByRole("alert")).toContainText("cut off");
  await audit(page, "bad-link");
});

test("the editors are clean", async ({ page, project, server }) => {
  const ui = designer(page);
  project.cli("run");
  await page.goto("/settings");
  await expect(ui.button("Add variable")).toBeVisible();
  await audit(page, "settings");
  await page.keyboard.press("Control+k");
  await expect(page.getByRole("listbox")).toBeVisible();
  await audit(page, "palette");
  await page.keyboard.press("Escape");
  await page.getByRole("navigation").getByRole("link", { name: "fact_sales" }).last().click();
  await link(page, "Rejects");
  await expect(page.getByRole("group", { name: "Reasons" }).getByLabel("Download CSV")).toBeVisible();
  await audit(page, "some-rejects");
  await link(page, "Mapping");
  await page.locator(".pill.join").click();
  await audit(page, "join");
  await ui.source("l").click();
  await page.keyboard.press("Delete");
  await expect(page.getByRole("alertdialog")).toBeVisible();
  await audit(page, "removal");
  await ui.button("Cancel").click();

  await ui.create("Add interface", "fresh");
  await audit(page, "empty");
  await ui.addSource("shop.orders", 120, 60);
  await ui.addSource("shop.customers", 120, 260);
  await expect(page.locator(".accept").first()).toBeVisible();
  await audit(page, "proposal");
  await server.stop();
  await expect(page.getByText("Connection lost")).toBeVisible();
  await ui.button("Review changes").click();
  await audit(page, "changes");
  await ui.button("Close").click();
  await audit(page, "offline");
});

test("a trace, a new hierarchy and a long box are clean in a narrow window", async ({ page, project }) => {
  const ui = designer(page);
  await page.setViewportSize({ width: 1024, height: 720 });
  expect(project.cli("run").status).toBe(0);
  await page.goto("/models/shop/orders");
  await ui.preview.getByRole("row", { name: /10007/ }).click();
  await audit(page, "chosen-row");
  await ui.button("Trace this row").click();
  await expect(page.getByRole("dialog")).toContainText("drops 3 rows");
  await audit(page, "traced");
  await ui.button("Close").click();
  await ui.button("Make a hierarchy from this source").click();
  await audit(page, "make-hierarchy");
  await ui.button("Cancel").click();
  const more = Array.from({ length: 20 }, (_, n) => `  c${n}: VARCHAR\n`).join("");
  project.write(
    "models/dw/large_orders.yaml",
    project.read("models/dw/large_orders.yaml").replace("columns:\n", `$&${more}`),
  );
  await page.getByRole("navigation").getByRole("link", { name: "large_orders" }).last().click();
  await ui.button("Unmapped columns of the target").click();
  await audit(page, "long-box");
});

test("the theme is switched and remembered", async ({ page }) => {
  await page.goto("/");
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(255, 255, 255)");
  await designer(page).button("Dark theme").click();
  await page.reload();
  await expect(designer(page).button("Dark theme")).toHaveAttribute("aria-pressed", "true");
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(27, 32, 41)");
});
