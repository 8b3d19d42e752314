import { audit } from "./support/audit.ts";
import { designer, expect, test } from "./support/index.ts";
import { serve } from "./support/server.ts";

const [FULL, READ] = ["full-token-of-this-test", "read-token-of-this-test"];

test.use({ example: true, viewport: { width: 1280, height: 720 }, serveWith: `--token=${FULL} --read-token=${READ}` });

test("a browser signs in once, at the page that it asked for, and out again", async ({ page, context }) => {
  const ui = designer(page);
  await page.goto("/settings");
  await page.getByLabel("Token").fill("not-a-token-of-this-test");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toHaveText("That is not this server's token.");
  await audit(page, "sign-in");
  await page.keyboard.type(FULL);
  await page.keyboard.press("Enter");
  await expect(ui.button("Add variable")).toBeVisible();
  expect(await page.evaluate(() => document.cookie)).toBe("");

  const other = await context.newPage();
  await other.goto("/runs");
  await designer(other).button("Sign out").click();
  await expect(other.getByLabel("Token")).toBeVisible();
});

test("a new token asks for a new sign-in, and unsaved edits outlive it", async ({ page, project, server }) => {
  const ui = designer(page);
  // A page that comes over plain HTTP from another machine has no Web Locks.
  await page.addInitScript(() => Reflect.deleteProperty(Navigator.prototype, "locks"));
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto(`/sign-in#token=${FULL}`);
  await page.getByRole("link", { name: "Settings and variables" }).click();
  await ui.button("Add variable").click();
  await expect(page.getByRole("banner")).toContainText("Unsaved");
  await server.stop();
  const again = await serve(project, new URL(server.url).port, [`--token=${FULL}-2`]);
  try {
    // The form works once its script has run.
    await Promise.all([page.waitForEvent("load"), ui.button("Sign in").click()]);
    await page.getByLabel("Token").fill(`${FULL}-2`);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("banner")).toContainText("Unsaved");
  } finally {
    await again.stop();
  }
});

test("the read-only token shows everything, says that it is read-only, and changes nothing", async ({
  page,
  project,
}) => {
  test.slow();
  const ui = designer(page);
  expect(project.cli("run").status).toBe(0);
  project.write("plans/nightly.yaml", 'schedule: {cron: "0 2 29 2 *"}\n');
  expect(project.cli("publish").status).toBe(0);
  const refused: string[] = [];
  page.on("response", (reply) => reply.status() === 403 && refused.push(reply.url()));
  await page.goto(`/sign-in#token=${READ}`);
  await expect(page.getByRole("banner")).toContainText("Read-only");
  expect(page.url()).not.toContain(READ);
  const offered = page.getByRole("button", {
    name: /^(Save|Run( |$)|Add|New|Make|Remove|Delete|Rename|Undo|Auto-map|Publish|Rehearse|Pause|Restore|Reverse|Reload)/,
  });
  const looked = async (name: string) => {
    await expect(page.locator("[aria-busy=true]")).toHaveCount(0, { timeout: 45_000 });
    await expect.soft(offered, name).toHaveText([]);
  };
  await looked("home");
  await ui.datastore("dw.dim_customer").click();
  await expect(page.locator(".columns input[type=text]").first()).not.toBeEditable();
  await looked("datastore");
  await audit(page, "read-only");
  await ui.datastore("shop.orders").click();
  await looked("source");
  await ui.datastore("shop.products").click();
  await expect(page.getByRole("heading", { name: "shop.products" })).toBeVisible();
  await expect(ui.button("Edit rows")).toHaveCount(0);
  await page.getByRole("banner").getByRole("link", { name: "shop" }).click();
  await looked("model");
  for (const name of ["Settings and variables", "nightly", "Publish", "Runs", "Run 1"]) {
    await page
      .getByRole("link", { name: RegExp(`^${name}`) })
      .first()
      .click();
    await looked(name);
  }

  await page.goto("/interfaces/fact_sales?select=target&column=amount");
  await expect(ui.preview).toBeVisible({ timeout: 45_000 });
  const expression = await ui.field("Expression").textContent();
  await ui.field("Expression").click();
  await page.keyboard.type("1");
  await expect(ui.field("Expression")).toHaveText(expression ?? "");
  await looked("interface");
  await ui.targetColumn("amount").click();
  await page.keyboard.press("Delete");
  await expect(page.locator(".notice")).toContainText("read-only token");
  for (const tab of ["Rejects", "Load"]) {
    await page.getByRole("link", { name: RegExp(`^${tab}`) }).click();
    await looked(tab);
  }
  await page.getByRole("radio", { name: /Append/ }).click();
  await expect(page.getByRole("radio", { name: /Merge/ })).toBeChecked();
  await page.getByRole("link", { name: "Query" }).click();
  await ui.button("dw.fact_sales").click();
  await expect(ui.preview).toBeVisible();
  expect(refused).toEqual([]);
});
