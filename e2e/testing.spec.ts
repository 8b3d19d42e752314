import { designer, expect, test, writeEntity } from "./support/index.ts";

test("a test is made from the preview, follows each edit, and is saved", async ({ page, project }) => {
  writeEntity(project);
  const { button, save, expectRows } = designer(page);
  await page.goto("/interfaces/entity");
  await expectRows(["1,Paris", "2,Lyon"]);
  await button("Make a test").click();

  const card = page.getByRole("region", { name: "The test entity" });
  const [status, tab] = [card.getByRole("status"), page.getByRole("link", { name: /^Tests/ })];
  const rows = (name: string) => card.getByRole("table", { name });
  await expect(status).toHaveText("✓ Passed");
  await rows("Given files.members").getByLabel("name of row 1").fill("Nice");
  await page.keyboard.press("Enter");
  await expect(status).toHaveText("✕ Failed");
  await expect(rows("Expected rows").locator(".differs")).toHaveText("found Nice");
  await expect(card).toContainText("1 row not as expected");
  await expect(tab).toHaveText("Tests 1");
  await button("Expect what was found").click();
  await expect(status).toHaveText("✓ Passed");
  await save();
  expect(project.read("tests/entity.yaml")).toContain("expect:\n  - {id: 1, name: Nice, currency: null}\n");
  expect(project.cli("test").stdout).toContain("1 passed, 0 failed");

  // An unsaved edit of the interface counts too.
  await button("Add a run").click();
  await expect(card.getByText("Run 2", { exact: true })).toBeVisible();
  await page.getByRole("link", { name: "Load", exact: true }).click();
  await page.getByRole("radio", { name: /^Merge/ }).check();
  await expect(tab).toHaveText("Tests 1");
  await button("Undo").click();
  await expect(tab).toHaveText("Tests");
  expect(project.exists("warehouse.duckdb")).toBe(false);
});

test.describe("without previews", () => {
  test.use({ previews: false });

  test("JUnit XML has every test, whatever its values are", async ({ page, project }) => {
    writeEntity(project);
    const given = `{files.members: [{id: 1, name: "<a>&]]>\\x01", dimension: Entity}], files.properties: [{member_id: 1}]}`;
    project.write("tests/differs.yaml", `interface: entity\ngiven: ${given}\nexpect: [{name: other}]\n`);
    project.write("tests/empty.yaml", "interface: entity\nexpect: []\n");
    project.write("tests/wrong.yaml", "interface: nobody\nexpect: []\n");
    expect(project.cli("test", "--junit", project.path("out/tests.xml")).status).toBe(1);
    const cases = await page.evaluate((text: string) => {
      const all = new DOMParser().parseFromString(text, "application/xml").querySelectorAll("testsuite > testcase");
      return [...all].map((it) => [it.getAttribute("name"), it.firstElementChild?.tagName, it.textContent?.trim()]);
    }, project.read("out/tests.xml"));
    expect(cases).toEqual([
      ["differs", "failure", expect.stringContaining("<a>&]]>")],
      ["empty", undefined, ""],
      ["wrong", "error", expect.stringContaining("tests/wrong.yaml:1: error: there is no interface `nobody`")],
    ]);
  });
});
