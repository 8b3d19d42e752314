import type { Locator } from "@playwright/test";
import { command, freePoint, walkTo } from "./support/hands.ts";
import { designer, drag, expect, test, writeEntity } from "./support/index.ts";

const FILE = "interfaces/entity.yaml";

async function corner(element: Locator) {
  const box = await element.boundingBox();
  if (!box) throw new Error(`${element} is not visible`);
  return box;
}

/** Within the pixel that rounding under a zoom may cost. */
const near = (x: number, y: number) => ({ x: expect.closeTo(x, -0.5), y: expect.closeTo(y, -0.5) });

test.use({ previews: false });

test.beforeEach(async ({ page, project }) => {
  writeEntity(project);
  project.write("interfaces/copy.yaml", "description: Empty.\n");
  await page.goto("/interfaces/entity");
});

test("plain clicks fill an empty column, and change nothing that is there", async ({ page }) => {
  const ui = designer(page);
  for (const looked of [ui.targetColumn("name"), ui.column("m.id"), ui.target]) {
    await ui.column("p.currency").click();
    await looked.click();
  }
  await ui.column("p.currency").locator(".grip").click();
  await page.keyboard.press("Escape");
  await ui.targetColumn("currency").click();
  await expect(ui.button("Undo")).toBeDisabled();
  await ui.column("p.currency").click();
  await ui.targetColumn("currency").click();
  await expect(ui.targetColumn("currency")).toContainText("p.currency");
  await ui.targetColumn("name").dblclick();
  await expect(ui.field("Expression")).toBeFocused();
});

test("hovering traces a column, and a click pins that", async ({ page }) => {
  const [ui, traced] = [designer(page), page.locator(".tracing .linked .column")];
  await ui.column("m.name").hover();
  await expect(traced).toHaveText(["name", "name"]);
  await ui.button("Fit").hover();
  await expect(traced).toHaveCount(0);
  await ui.targetColumn("id").click();
  await ui.button("Fit").hover();
  await expect(traced).toHaveText(["id", "id"]);
});

test("a proposed join changes nothing until it is accepted", async ({ page, project }) => {
  const [ui, proposal] = [designer(page), "the proposal properties.member_id = members.id"];
  await ui.canvas.waitFor();
  await command(page, "copy interface");
  await command(page, "add source members");
  await command(page, "add source properties");
  await expect(ui.button(`Accept ${proposal}`)).toBeVisible();
  await ui.save();
  expect(project.read("interfaces/copy.yaml")).not.toContain("joins");
  await ui.button(`Accept ${proposal}`).click();
  await expect(page.getByRole("button", { name: "inner join" })).toBeFocused();
  await page.keyboard.press("Delete");
  await page.keyboard.press("j");
  await ui.save();
  expect(project.read("interfaces/copy.yaml")).toContain("condition: properties.member_id = members.id");
  await page.keyboard.press("Control+z");
  await ui.button(`Dismiss ${proposal}`).click();
  await expect(ui.button(`Accept ${proposal}`)).toHaveCount(0);
});

test("a boxed selection moves together, is tidied, and is pasted into another interface", async ({ page, project }) => {
  const ui = designer(page);
  const [m, p] = [await corner(ui.source("m")), await corner(ui.source("p"))];
  await page.keyboard.down("Shift");
  await drag(page, { x: m.x - 10, y: m.y - 10 }, { x: p.x + 20, y: p.y + 20 });
  await page.keyboard.up("Shift");
  await drag(page, ui.source("m"), { x: m.x + m.width / 2 - 40, y: m.y + m.height / 2 + 60 });
  expect(await corner(ui.source("p"))).toMatchObject(near(p.x - 40, p.y + 60));
  await page.keyboard.press("Control+ArrowDown");
  expect((await corner(ui.source("p"))).y).toBeGreaterThan(p.y + 70);
  await page.keyboard.press("Control+c");
  await ui.button("Tidy").click();
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();

  await page.getByRole("navigation").getByRole("link", { name: "copy" }).click();
  await page.keyboard.press("Control+v");
  await ui.save();
  expect(project.cli("run").status).toBe(0);
  expect(project.query("FROM dw.copy ORDER BY id")).toEqual(["id,name", "1,Paris", "2,Lyon"]);
});

test("a delete first shows what goes with it", async ({ page }) => {
  const ui = designer(page);
  await walkTo(page, ui.source("m"));
  await page.keyboard.press("Delete");
  await expect(page.getByRole("alertdialog")).toContainText("`name` loses its mapping");
  await page.keyboard.press("Enter");
  await expect(ui.button("Undo")).toBeDisabled();
  await page.keyboard.press("Control+a");
  await page.keyboard.press("Delete");
  await ui.button("Delete anyway").click();
  await expect(page.locator("[data-source]")).toHaveCount(0);
  await page.keyboard.press("Control+z");
  await expect(ui.button("Undo")).toBeDisabled();
});

test("F2 renames an alias and a column, with all that uses them", async ({ page, project }) => {
  const ui = designer(page);
  const rename = async (spot: Locator, name: string) => {
    await spot.click();
    await page.keyboard.press("F2");
    await expect(ui.field("Rename to")).toBeFocused();
    await page.keyboard.type(`${name}\n`);
  };
  await rename(ui.source("m"), "p");
  await expect(page.getByRole("alert")).toContainText("already");
  await rename(ui.source("m"), "member");
  await expect(ui.source("member")).toBeFocused();
  await rename(ui.column("member.name"), "city");
  await rename(ui.targetColumn("name"), "label");
  await ui.save();
  expect(project.read(FILE)).toContain("label: member.city");
});

test("the canvas pans by hand and at its edge, zooms and fits", async ({ page, project }) => {
  const ui = designer(page);
  const [before, from] = [await corner(ui.source("m")), await freePoint(page)];
  await drag(page, from, { x: from.x + 30, y: from.y + 20 });
  expect(await corner(ui.source("m"))).toMatchObject(near(before.x + 30, before.y + 20));
  await page.keyboard.press("+");
  expect((await corner(ui.source("m"))).width).toBeCloseTo(before.width * 1.25);
  await page.keyboard.press("0");
  expect((await corner(ui.source("m"))).width).toBeCloseTo(before.width);

  const more = Array.from({ length: 40 }, (_, index) => `  c${index}: VARCHAR\n`).join("");
  project.write("models/dw/entity.yaml", project.read("models/dw/entity.yaml") + more);
  const [last, frame] = [ui.targetColumn("c39"), await corner(ui.canvas)];
  await last.waitFor();
  await expect(last).not.toBeInViewport();
  await ui.column("m.name").hover();
  await page.mouse.down();
  await page.mouse.move(frame.x + frame.width / 2, frame.y + frame.height - 3, { steps: 4 });
  await expect(page.getByRole("button", { name: "New column" })).toBeInViewport({ ratio: 0.99 });
  await last.hover();
  await page.mouse.up();
  await expect(last).toContainText("m.name");
});

test("the palette finds commands, columns and pages", async ({ page }) => {
  const ui = designer(page);
  await ui.canvas.waitFor();
  await command(page, "p.curr");
  await expect(ui.column("p.currency")).toBeFocused();
  await command(page, "auto-map");
  await expect(ui.targetColumn("currency")).toContainText("p.currency");
  await ui.button("Ctrl K").click();
  await expect(page.getByRole("combobox", { name: "Find a command" })).toBeFocused();
  await page.keyboard.type("no such thing");
  await expect(page.getByText("Nothing has that name.")).toBeVisible();
  await page.keyboard.press("Escape");
  await command(page, "files.members");
  await expect(page).toHaveURL(/models\/files\/members/);
});
