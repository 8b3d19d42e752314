import { rmSync } from "node:fs";
import type { Page } from "@playwright/test";
import { designer, drag, expect, test, writeEntity } from "./support/index.ts";

const [FILE, TABLE, ADDRESS] = ["interfaces/entity.yaml", "models/dw/entity.yaml", "/interfaces/entity"];

test.use({ previews: false });

test.beforeEach(async ({ page, project }) => {
  writeEntity(project);
  await page.goto(ADDRESS);
});

async function colleague(page: Page) {
  const tab = await page.context().newPage();
  await tab.goto(ADDRESS);
  return tab;
}

async function map(page: Page, from: string, to: string) {
  const ui = designer(page);
  await drag(page, ui.column(from), ui.targetColumn(to));
  await expect(ui.targetColumn(to)).toContainText(from);
}

test("one's mapping and another's description both stay, and each undoes only their own", async ({ page, project }) => {
  const other = await colleague(page);
  await designer(other).enter("Description", "Theirs");
  await map(page, "p.currency", "currency");
  await designer(other).save();
  await designer(page).save();
  expect(project.read(FILE)).toMatch(/description: Theirs[\s\S]*currency: p.currency/);
  await expect(designer(other).targetColumn("currency")).toContainText("p.currency");
  await designer(other).button("Undo").click();
  await designer(other).save();
  expect(project.read(FILE)).toContain("currency: p.currency");
  expect(project.read(FILE)).not.toContain("Theirs");
  for (const tab of [page, other]) await expect(tab.getByRole("dialog").or(tab.locator(".notice"))).toHaveCount(0);
});

test("a save merges with a change that the page hasn't heard of", async ({ page, project }) => {
  await page.route("**/api/events", () => {});
  await page.reload();
  await map(page, "p.currency", "currency");
  project.write(FILE, `description: theirs  # by hand\n${project.read(FILE)}`);
  await designer(page).save();
  expect(project.read(FILE)).toMatch(/description: theirs {2}# by hand[\s\S]*currency: p.currency/);
});

test("a mapping follows another's rename of its column", async ({ page, project }) => {
  const other = await colleague(page);
  await map(page, "m.dimension", "name");
  await designer(other).targetColumn("name").click();
  await designer(other).enter("Name", "label");
  await designer(other).save();
  await expect(designer(page).targetColumn("label")).toContainText("m.dimension");
  await designer(page).save();
  expect(project.read(FILE)).toContain("label: m.dimension");
});

test("a conflict shows only what both changed, and Undo works after Take theirs", async ({ page, project }) => {
  const ui = designer(page);
  await ui.enter("Description", "Mine");
  await map(page, "m.dimension", "name");
  project.write(FILE, project.read(FILE).replace("m.name", "upper(m.name)").replace("replace", "append"));
  await page.getByRole("button", { name: "Also changed on disk" }).click();
  const dialog = page.getByRole("dialog", { name: "Conflict" });
  await expect(dialog.locator("caption, del, ins")).toHaveText([/mapping of `name`/, "upper(m.name)", "m.dimension"]);
  await ui.button("Take theirs").click();
  await ui.save();
  expect(project.read(FILE)).toMatch(/Mine[\s\S]*upper\(m.name\)[\s\S]*append/);
  await ui.button("Undo").click();
  await expect(ui.targetColumn("name")).toContainText("m.dimension");
  for (const _ of ["mapping", "description"]) await ui.button("Undo").click();
  await ui.save();
  expect(project.read(FILE)).toMatch(/^target[\s\S]*upper\(m.name\)[\s\S]*append/);
});

test("a new column goes with its mapping", async ({ page, project }) => {
  const [ui, table] = [designer(page), project.read(TABLE)];
  await drag(page, ui.column("m.dimension"), page.getByRole("button", { name: "New column" }));
  await expect(ui.targetColumn("dimension")).toBeVisible();
  rmSync(project.path(FILE));
  await page.getByRole("button", { name: "Also changed on disk" }).click();
  await expect(page.getByRole("dialog")).toContainText("the rest of your edit: the column `dimension` in `dw.entity`");
  await ui.button("Take theirs").click();
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();
  expect(project.read(TABLE)).toBe(table);
});

test("a removed column comes back with the mapping that overwrites its removal", async ({ page, project }) => {
  const [other, table] = [await colleague(page), project.read(TABLE)];
  await map(page, "m.dimension", "name");
  await designer(other).targetColumn("name").click();
  await designer(other).button("Remove column").click();
  await designer(other).save();
  await designer(page).button("Save").click();
  await designer(page).button("Overwrite with mine").click();
  await expect.poll(() => project.read(FILE)).toContain("name: m.dimension");
  expect(project.read(TABLE)).toBe(table);
  await expect(other.getByText("Someone has overwritten what you saved")).toContainText("the column `name`");
});

test("someone whose saved change is overwritten is told, even after a reload", async ({ page, project }) => {
  const stale = project.read(FILE);
  await map(page, "p.currency", "currency");
  await designer(page).save();
  await page.goto("/assets/favicon.svg");
  project.write(FILE, `description: from an old copy\n${stale}`);
  await page.goto(ADDRESS);
  await expect(page.getByText("Someone has overwritten")).toContainText("the mapping of `currency` in `entity`");
  await designer(page).button("Put mine back").click();
  await designer(page).save();
  expect(project.read(FILE)).toMatch(/from an old copy[\s\S]*currency: p.currency/);
});
