import { command } from "./support/hands.ts";
import { designer, drag, expect, test, writeEntity } from "./support/index.ts";

const FILE = "interfaces/entity.yaml";

test.use({ previews: false });

test.beforeEach(async ({ page, project }) => {
  writeEntity(project);
  await page.goto("/interfaces/entity");
});

test("datasets are added, given an operator, reordered and removed", async ({ page, project }) => {
  const ui = designer(page);
  const loaded = async () => {
    await ui.save();
    expect(project.cli("run").status).toBe(0);
    return project.query("SELECT name FROM dw.entity ORDER BY id").slice(1);
  };
  await ui.button("Add a dataset").click();
  await ui.addSource("files.members", 200, 80);
  await drag(page, ui.source("members"), ui.target);
  await page.keyboard.press("Escape");
  expect(await loaded()).toEqual(["Paris", "Paris", "Lyon", "Lyon", "Cash"]);
  await page.getByLabel("Operator").selectOption({ label: "except: take its rows away" });
  await ui.button("Move dataset 2 up").click();
  await expect(ui.source("members")).toBeVisible();
  expect(await loaded()).toEqual(["Cash"]);
  await ui.button("Remove dataset 1").click();
  expect(await loaded()).toEqual(["Paris", "Lyon"]);
});

test("a reusable step is made, given columns, used as a source and opened from its card", async ({ page, project }) => {
  const ui = designer(page);
  await ui.create("Add reusable step", "money");
  await ui.addSource("files.properties", 200, 80);
  await drag(page, ui.column("properties.member_id"), ui.target);
  await page.getByRole("button", { name: "New column" }).click();
  await expect(ui.field("Rename to")).toBeFocused();
  await page.keyboard.type("code\n");
  await expect(ui.targetColumn("code")).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(ui.field("Expression")).toBeFocused();
  await page.keyboard.insertText("lower(currency)");
  await ui.button("Move column up").click();
  await expect(page.locator("[data-target-column] .column")).toHaveText(["code", "member_id"]);

  await command(page, "entity interface");
  await drag(page, page.getByRole("navigation").getByRole("link", { name: "money" }), {
    within: ui.canvas,
    x: 220,
    y: 350,
  });
  await drag(page, ui.column("m.id"), ui.column("money.member_id"));
  await ui.field("Description").fill("Its currency.");
  await ui.button("Move join up").click();
  await drag(page, ui.column("money.code"), ui.targetColumn("currency"));
  await ui.save();
  expect(project.read(FILE)).toMatch(/right: money.*Its currency.*right: p/s);
  expect(project.cli("run").status).toBe(0);
  expect(project.query("SELECT currency FROM dw.entity ORDER BY id")).toEqual(["currency", "eur", "chf"]);

  await page.getByRole("link", { name: "Open this step" }).click();
  await ui.targetColumn("code").click();
  await ui.button("Remove column").click();
  await expect(page.getByRole("alertdialog")).toContainText(FILE);
});

test("variables and settings are edited on their page", async ({ page, project }) => {
  const ui = designer(page);
  project.write(
    FILE,
    project.read(FILE).replace("'Entity'", () => "$new_variable"),
  );
  await expect(ui.canvas).toContainText("$new_variable");
  await page.getByRole("link", { name: "Settings and variables" }).click();
  await ui.button("Add variable").click();
  await expect(ui.field("Name")).toBeFocused();
  await page.keyboard.type("kind\n");
  await ui.field("Default").fill("Account");
  const zone = page.getByRole("combobox", { name: "Time zone" });
  await zone.fill("Mars/Olympus");
  await zone.blur();
  await expect(page.getByRole("alert")).toContainText("no time zone");
  await zone.fill("Asia/Kolkata");
  await ui.save();
  expect(project.read("starwright.yaml")).toContain("time_zone: Asia/Kolkata");
  expect(project.cli("run").status).toBe(0);
  expect(project.query("SELECT name FROM dw.entity")).toEqual(["name", "Cash"]);
  await ui.button("Remove variable").click();
  await expect(page.getByRole("alertdialog")).toContainText("there is no variable `$kind`");
});
