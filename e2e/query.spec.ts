import { audit } from "./support/audit.ts";
import { designer, expect, test } from "./support/index.ts";

test.use({ example: true, previews: false, viewport: { width: 1280, height: 720 } });

test("a query is completed, run, paged, downloaded and kept", async ({ page, project }) => {
  const ui = designer(page);
  expect(project.cli("run").status).toBe(0);
  await page.goto("/");
  await page.getByRole("link", { name: "Query" }).click();
  await expect(page.locator(".cm-content")).toBeFocused();
  // The editor joins changes that come close in time, and so all do.
  await page.evaluate(() => {
    const now = Date.now();
    Date.now = () => now;
  });
  await ui.complete("from dw.fact_s", "dw.fact_sales");
  await ui.complete(" f select count(*) as n, sum(f.amo", "f.amount");
  await page.keyboard.type(")");
  await page.keyboard.press("Control+Enter");
  const [, totals = ""] = project.query("select count(*), sum(amount) from dw.fact_sales");
  await expect(ui.preview.locator("td")).toHaveText(totals.split(","));

  await ui.button("dw.fact_sales").click();
  await expect(page.getByRole("main")).toContainText("The first 1,000 rows");
  const [columns = ""] = project.query("from dw.fact_sales limit 0");
  await expect(ui.preview.locator("th")).toHaveText(columns.split(","));
  await expect(ui.preview.locator("tbody tr")).toHaveCount(100);
  const first = await ui.preview.locator("tbody tr").first().textContent();
  await ui.button("Next").click();
  await expect(page.getByRole("main")).toContainText("101 to 200");
  await expect(ui.preview.locator("tbody tr").first()).not.toHaveText(first ?? "");
  await audit(page, "query");

  await ui.field("Query").focus();
  await page.keyboard.press("End");
  await page.keyboard.type(" ");
  for (const left of ["SELECT * FROM dw.fact_sales", "from dw.fact_sales f select count(*) as n, sum(f.amount)"]) {
    await page.keyboard.press("Control+z");
    await expect(ui.field("Query")).toHaveText(left);
  }
  await page.reload();
  await expect(page.locator(".cm-content")).toContainText("sum(f.amount)");
  await ui.button("Run query").click();
  expect(String(await ui.download("CSV"))).toContain(totals);
});

test("a refused query says why, and a stopped one frees the warehouse", async ({ page, project }) => {
  const ui = designer(page);
  expect(project.cli("run").status).toBe(0);
  await page.goto("/query");
  const run = async (sql: string) => {
    await page.locator(".cm-content").fill(sql);
    await ui.button("Run query").click();
  };
  await run("DROP TABLE dw.fact_sales");
  await expect(page.getByRole("main")).toContainText("a query can only read");
  await run("SELECT '<b>x</b>' AS \"<i>\"");
  await expect(ui.preview.locator("th, td")).toHaveText(["<i>", "<b>x</b>"]);
  await run("SELECT sum(range % 7) FROM range(1000000000000000)");
  await expect.poll(() => project.exists("warehouse.starwright/holder")).toBe(true);
  await ui.button("Stop").click();
  await expect.poll(() => project.exists("warehouse.starwright/holder")).toBe(false);
});
