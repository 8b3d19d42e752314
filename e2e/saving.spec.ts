import { readdirSync } from "node:fs";
import type { Page } from "@playwright/test";
import { designer, drag, expect, type Project, test, writeEntity } from "./support/index.ts";
import { serve } from "./support/server.ts";

const FILE = "interfaces/entity.yaml";
const ADDRESS = "/interfaces/entity";

test.use({ previews: false });

test.beforeEach(async ({ page, project }) => {
  writeEntity(project);
  await page.goto(ADDRESS);
});

async function map(page: Page, from: string, to: string) {
  const ui = designer(page);
  await drag(page, ui.column(from), ui.targetColumn(to));
  await expect(ui.targetColumn(to)).toContainText(from);
  await expect(page.getByText("Unsaved", { exact: true })).toBeVisible();
}

async function another(page: Page) {
  const tab = await page.context().newPage();
  await tab.goto(ADDRESS);
  return tab;
}

/** A browser frees the locks of a tab only some time after that has gone. */
async function afterGone(page: Page) {
  const tab = await page.context().newPage();
  await tab.goto("/assets/favicon.svg");
  await expect.poll(() => tab.evaluate(async () => (await navigator.locks.query()).held)).toEqual([]);
  await tab.goto(ADDRESS);
  return tab;
}

function files(project: Project): Record<string, string> {
  const names = readdirSync(project.dir, { recursive: true, encoding: "utf8" }).filter((it) => it.endsWith(".yaml"));
  return Object.fromEntries(names.map((name) => [name, project.read(name)]));
}

test("a draft survives a reload and a closed tab, and can be discarded", async ({ page, project }) => {
  await map(page, "p.currency", "currency");
  await page.reload();
  await expect(designer(page).targetColumn("currency")).toContainText("p.currency");
  await page.close();
  const tab = await afterGone(page);
  const ui = designer(tab);
  await expect(ui.targetColumn("currency")).toContainText("p.currency");
  expect(project.read(FILE)).not.toContain("p.currency");
  await ui.button("Review changes").click();
  await expect(tab.locator("ins")).toHaveText("currency: p.currency");
  await ui.button("Discard all").click();
  await tab.reload();
  await expect(tab.getByText("Saved", { exact: true })).toBeVisible();
});

test("a draft survives a crash of the tab", async ({ page }) => {
  await map(page, "p.currency", "currency");
  const session = await page.context().newCDPSession(page);
  await Promise.all([page.waitForEvent("crash"), void session.send("Page.crash").catch(() => {})]);
  await expect(designer(await afterGone(page)).targetColumn("currency")).toContainText("p.currency");
});

test("two tabs keep their own drafts, and the second to save meets the first's", async ({ page, project }) => {
  await map(page, "p.currency", "currency");
  const tab = await another(page);
  await expect(tab.getByText("Saved", { exact: true })).toBeVisible();
  await map(tab, "m.dimension", "currency");
  await page.reload();
  await expect(designer(page).targetColumn("currency")).toContainText("p.currency");
  await designer(page).save();
  await tab.reload();
  await designer(tab).button("Save").click();
  const dialog = tab.getByRole("dialog", { name: "Conflict" });
  await expect(dialog.locator("del")).toHaveText("p.currency");
  await expect(dialog.locator("ins")).toHaveText("m.dimension");
  await designer(tab).button("Take theirs").click();
  await expect(designer(tab).targetColumn("currency")).toContainText("p.currency");
  await expect(tab.getByText("Saved", { exact: true })).toBeVisible();
  expect(project.read(FILE)).toContain("p.currency");
});

test("an edit on disk appears, also after the edit that hid it is undone", async ({ page, project }) => {
  const ui = designer(page);
  await expect(ui.target).toContainText("replace");
  project.write(FILE, project.read(FILE).replace("replace", "append"));
  await expect(ui.target).toContainText("append");
  await map(page, "p.currency", "currency");
  project.write(FILE, project.read(FILE).replace("m.name", "upper(m.name)\n  currency: m.dimension"));
  await expect(page.getByRole("button", { name: "Also changed on disk" })).toBeVisible();
  await ui.button("Undo").click();
  await expect(ui.targetColumn("name")).toContainText("upper(m.name)");
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();
});

test("a move changes only the layout, and a mapping only its line", async ({ page, project }) => {
  const ui = designer(page);
  const noted = project.read(FILE).replace("  name: m.name", "  # as printed\n  name: m.name  # legal");
  project.write(FILE, `# Owned by finance\n${noted.replace("replace", "append")}`);
  await expect(ui.target).toContainText("append");
  const before = files(project);
  await drag(page, ui.source("m"), { within: ui.source("m"), x: 120, y: 50 });
  await expect(page.getByText("Unsaved", { exact: true })).toBeVisible();
  await ui.save();
  const moved = files(project);
  expect(moved).toEqual({ ...before, "layout/entity.yaml": expect.stringContaining("m") });
  await map(page, "m.dimension", "name");
  await ui.save();
  expect(files(project)).toEqual({ ...moved, [FILE]: before[FILE]?.replace("m.name", "m.dimension") });
});

test("a lost connection is shown, loses no edit, and mends itself", async ({ page, project, server }) => {
  const ui = designer(page);
  await expect(ui.target).toBeVisible();
  await server.stop();
  await expect(page.getByText("Connection lost")).toBeVisible();
  await map(page, "p.currency", "currency");
  await ui.button("Save").click();
  await expect(page.getByText("Nothing was written")).toBeVisible();
  project.write("interfaces/meanwhile.yaml", "description: made while the server was down\n");
  const again = await serve(project, new URL(server.url).port);
  try {
    await expect(page.getByText("Connection lost")).toBeHidden();
    await expect(page.getByRole("link", { name: "meanwhile" })).toBeVisible();
    await ui.save();
    expect(project.read(FILE)).toContain("currency: p.currency");
  } finally {
    await again.stop();
  }
});

test("a file with faults is mended on its page", async ({ page, project }) => {
  const [ui, sound] = [designer(page), project.read(FILE)];
  project.write(FILE, sound.replace("filters", "filtres"));
  await expect(page.getByText("did you mean `filters`?")).toBeVisible();
  await ui.field(`Text of ${FILE}`).fill(`${sound}# mended\n`);
  await page.reload();
  await expect(page.getByText("It can be read now")).toBeVisible();
  await ui.save();
  await expect(ui.target).toBeVisible();
  expect(project.read(FILE)).toBe(`${sound}# mended\n`);
});
