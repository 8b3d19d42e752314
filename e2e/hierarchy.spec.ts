import { designer, expect, test } from "./support/index.ts";

test.use({ previews: false });

test("a hierarchy is proposed from parents and children, and loads as it is", async ({ page, project }) => {
  project.write(
    "data/accounts.csv",
    "Parent,Child,Description,Operator,Owner\n,Profit,Net profit,,Al\nProfit,Sales,All sales,+,Bo\nProfit,Costs,All costs,-,Cy\n",
  );
  expect(project.cli("reverse", "files").status).toBe(0);
  const ui = designer(page);
  await page.goto("/models/files/accounts");
  await ui.button("Make a hierarchy from this source").click();
  const proposed = { Member: "Child", Parent: "Parent", Alias: "Description", Operator: "Operator" };
  for (const [name, column] of Object.entries(proposed)) {
    await expect(page.getByRole("combobox", { name, exact: true })).toHaveValue(column);
  }
  await ui.button("Create").click();
  await ui.button("Run").click();
  await expect(page.getByText("succeeded", { exact: true })).toBeVisible();
  expect(
    project.query("SELECT path, alias, operator, owner FROM dw.dim_account WHERE account_key > 0 ORDER BY 1"),
  ).toEqual([
    "path,alias,operator,owner",
    "Profit,Net profit,,Al",
    "Profit/Costs,All costs,-,Cy",
    "Profit/Sales,All sales,+,Bo",
  ]);
});

test("a parent that has no telling name is asked for, and so is what marks the top", async ({ page, project }) => {
  project.write("data/staff.csv", "id,name,above\n1,Al,0\n2,Bo,1\n3,Cy,2\n");
  expect(project.cli("reverse", "files").status).toBe(0);
  const ui = designer(page);
  await page.goto("/models/files/staff");
  await ui.button("Make a hierarchy from this source").click();
  await ui.button("Create").click();
  await expect(page.getByRole("dialog").getByRole("alert").first()).toContainText("names its parent");
  await page.getByRole("combobox", { name: "Parent", exact: true }).selectOption("above");
  await page.getByRole("combobox", { name: "A top member's parent is" }).selectOption("a certain value");
  await ui.field("That value").fill("0");
  await ui.button("Create").click();
  await ui.button("Run").click();
  await expect(page.getByText("succeeded", { exact: true })).toBeVisible();
  expect(project.query("SELECT path, level FROM dw.dim_staff WHERE alias = 'Cy'")).toEqual(["path,level", "1/2/3,3"]);
});

test("shared members get a table of their own, and the tree and the outline show them", async ({ page, project }) => {
  project.write(
    "data/entities.csv",
    "Entity,Parent,Data Storage\nWorld,,\nEurope,World,\nLeeds,Europe,Store\nShops,,\nLeeds,Shops,Shared\n",
  );
  expect(project.cli("reverse", "files").status).toBe(0);
  const ui = designer(page);
  await page.goto("/models/files/entities");
  await ui.button("Make a hierarchy from this source").click();
  await expect(page.getByRole("combobox", { name: "Shared members are marked in" })).toHaveValue("Data Storage");
  await ui.button("Create").click();
  await ui.button("Run everything").click();
  await expect(page.getByText("succeeded", { exact: true }).first()).toBeVisible();
  await page.goto("/interfaces/dim_entity");
  await page.getByRole("link", { name: "Load", exact: true }).click();
  await expect(page.getByRole("combobox", { name: "Shared members" })).toHaveValue("dw.dim_entity_shared");
  await page.goto("/models/dw/dim_entity");
  await ui.button("Tree").click();
  await page.getByLabel("Find a member").fill("leeds");
  await expect(page.getByRole("tree", { name: "Members" }).getByRole("treeitem")).toHaveText([
    /^Shops/,
    /^Leeds.*shared/,
    /^World/,
    /^Europe/,
    /^LeedsStore$/,
  ]);
  expect(String(await ui.download("Planning outline"))).toBe(
    "Entity,Parent,Data Storage\nWorld,Entity,\nEurope,World,\nLeeds,Europe,Store\nShops,Entity,\nLeeds,Shops,Shared\n",
  );
});
