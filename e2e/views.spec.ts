import { audit } from "./support/audit.ts";
import { designer, expect, type Project, test } from "./support/index.ts";

test.use({ viewport: { width: 1280, height: 720 } });
test.setTimeout(180_000);

const CUSTOMERS = `id,name,tier,town,changed
C1,Ann Lee,bronze,Leeds,2023-01-05
C1,Ann Lee,silver,Leeds,2023-08-14
C1,Ann Lee,silver,York,2024-05-09
C2,Bo Chan,gold,Bath,2023-02-01
`;

function writeStar(project: Project) {
  project.write("data/customers.csv", CUSTOMERS);
  project.write("data/sales.csv", "id,customer,account,sold\n1,C1,Cash,2024-01-01\n");
  const many = Array.from({ length: 205 }, (_, n) => `E${1000 + n},Expenses,Expense ${n},+\n`).join("");
  const top = "Total,,All accounts,+\nAssets,Total,,+\nCash,Assets,Petty cash,+\nExpenses,Total,,-\n";
  project.write("data/accounts.csv", `code,parent,alias,sign\n${top}${many}`);
  expect(project.cli("reverse", "files").status).toBe(0);
  const files = {
    "models/calendar": "calendar: {from: 2024-01-01, to: 2024-01-31}",
    "models/dw/customer": `columns:
  sk: {type: BIGINT, role: surrogate_key}
  id: {type: VARCHAR, role: natural_key}
  name: VARCHAR
  tier: {type: VARCHAR, on_change: add_row}
  town: {type: VARCHAR, on_change: add_row}
  since: {type: TIMESTAMP, role: valid_from}
  until: {type: TIMESTAMP, role: valid_to}`,
    "models/dw/account": `columns:
  sk: {type: BIGINT, role: surrogate_key}
  code: {type: VARCHAR, role: natural_key}
  parent: {type: VARCHAR, role: parent}
  alias: VARCHAR
  sign: {type: VARCHAR, role: operator}`,
    "models/dw/sale": "columns: {id: BIGINT, customer: BIGINT, account: BIGINT}",
    "interfaces/customer": `target: dw.customer
sources: {c: files.customers}
mappings: {id: c.id, name: c.name, tier: c.tier, town: c.town}
load: {strategy: dimension, changed_on: c.changed}`,
    "interfaces/account": `target: dw.account
sources: {a: files.accounts}
mappings: {code: a.code, parent: a.parent, alias: a.alias, sign: a.sign}
load: {strategy: hierarchy}`,
    "interfaces/sale": `target: dw.sale
sources: {s: files.sales}
lookups:
  c: {datastore: dw.customer, match: {id: s.customer}, at: s.sold}
  a: {datastore: dw.account, match: {code: s.account}}
mappings: {id: s.id, customer: c.sk, account: a.sk}
load: {strategy: replace}`,
  };
  for (const [name, text] of Object.entries(files)) project.write(`${name}.yaml`, `${text}\n`);
  expect(project.cli("run")).toMatchObject({ status: 0 });
}

test("a member's versions show as a timeline, and the dimension exports", async ({ page, project }) => {
  writeStar(project);
  await page.goto("/models/dw/customer");
  await designer(page).button("Timeline").click();
  const versions = page.getByRole("group", { name: "Versions" });
  await expect(versions.locator("ins")).toHaveText(["silver", "York"]);
  await expect(versions.getByRole("columnheader")).toContainText(["C1", "From the start", "2023-08-14", "until now"]);
  await audit(page, "timeline");
  await page.getByLabel("Find a member").press("ArrowDown");
  await expect(versions).toContainText("Bo Chan");
  await page.getByLabel("Find a member").fill("bronze");
  await expect(page.getByRole("listbox", { name: "Members" }).getByRole("option")).toHaveText([/C1.*3 versions/]);
  await expect(versions).toContainText("Ann Lee");

  expect(String(await designer(page).download("CSV"))).toMatch(
    /^\W?sk,id,name,tier,town,since,until\r?\n[\s\S]*Bo Chan/,
  );
  expect(String(await designer(page).download("Parquet"))).toMatch(/^PAR1/);
});

test("a hierarchy is folded, paged, searched and exported", async ({ page, project }) => {
  writeStar(project);
  await page.goto("/models/dw/account");
  await designer(page).button("Tree").click();
  const tree = page.getByRole("tree", { name: "Members" });
  const members = tree.locator("b");
  await expect(members).toHaveText(["Total", "Assets", "Expenses"]);
  await tree.press("End");
  await tree.press("ArrowRight");
  await tree.getByText("5 more…").click();
  await expect(members).toHaveCount(208);
  await tree.press("ArrowLeft");
  await tree.press("ArrowLeft");
  await expect(members).toHaveCount(3);
  await page.getByLabel("Find a member").fill("petty");
  await expect(members).toHaveText(["Total", "Assets", "Cash"]);
  await audit(page, "tree");
  expect(String(await designer(page).download("Planning outline"))).toMatch(
    /^Account,Parent,Alias: Default,Aggregation \(Plan1\)\nTotal,.*\nAssets,/,
  );
});

test("a fact shows as a star, and provided datastores only show", async ({ page, project }) => {
  writeStar(project);
  await page.goto("/");
  await expect(page.locator(".graph path[stroke-dasharray]")).toHaveCount(2);
  await audit(page, "lookups");
  await page.getByLabel("Diagram to show").selectOption("Star of dw.sale");
  await expect(page.locator(".graph a")).toContainText(["dw.sale", "dw.account", "as of s.sold"]);
  await audit(page, "star");
  for (const [path, value] of [
    ["dw/account_closure", "Total"],
    ["calendar/days", "2024-01-31"],
  ] as const) {
    await page.goto(`/models/${path}`);
    await expect(designer(page).preview).toContainText(value);
    await expect(page.locator("main, aside.inspector").locator("input, textarea, select")).toHaveCount(0);
    expect(String(await designer(page).download("CSV"))).toContain(value);
  }
  await audit(page, "calendar");
});

test("a table of bands is made in the grid, and no edit is lost", async ({ page, project, context }) => {
  const ui = designer(page);
  project.write("models/files/bands.yaml", "columns: {band: VARCHAR, low: INTEGER, high: INTEGER}\n");
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.goto("/models/files/bands");
  await ui.button("Edit rows").click();
  await ui.field("band, row 1").click();
  await page.keyboard.type("Small, or none");
  for (const key of ["Tab", "ArrowRight", "1", "0", "Enter"]) await page.keyboard.press(key);
  await expect(ui.field("band, row 2")).toBeFocused();
  await page.evaluate(() => navigator.clipboard.writeText("Medium\t10\t100\r\nOops\t0\t0\r\nLarge\t100\t\r\n"));
  for (const key of ["Control+v", "ArrowDown", "Alt+Delete"]) await page.keyboard.press(key);
  await expect(ui.field("band, row 3")).toHaveValue("Large");
  await audit(page, "grid");
  await page.keyboard.press("Control+s");
  await expect(page.getByText("data/bands.csv · 3 rows")).toBeVisible();
  const saved = 'band,low,high\n"Small, or none",,10\nMedium,10,100\nLarge,100,\n';
  expect(project.read("data/bands.csv")).toBe(saved);

  await ui.field("band, row 3").fill("Huge");
  await page.getByRole("banner").getByRole("link", { name: "files" }).click();
  await expect(page.getByText("are not saved yet")).toBeVisible();
  project.write("data/bands.csv", "band,low,high\nTheirs,1,2\n");
  await page.goBack();
  await ui.button("Save rows").click();
  await expect(page.getByText("changed since it was read")).toBeVisible();
  expect(project.read("data/bands.csv")).toContain("Theirs");
  await ui.button("Revert").click();
  await expect(ui.field("band, row 1")).toHaveValue("Theirs");
  await ui.button("Undo").click();
  await ui.button("Save rows").click();
  await expect.poll(() => project.read("data/bands.csv")).toBe(saved.replace("Large", "Huge"));
});
