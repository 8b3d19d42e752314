import type { Page } from "@playwright/test";
import { designer, expect, type Project, test } from "./support/index.ts";

const YEAR = new Date().getUTCFullYear();
const ROWS = `1,5,${YEAR - 3}-06-10\n2,7,${YEAR - 2}-06-10\n3,9,${YEAR - 1}-06-10\n`;
const COLUMNS = "columns: {id: INTEGER, n: INTEGER, sold: DATE}\n";

function writeSale(project: Project, load = "strategy: merge", name = "sale"): void {
  project.write("data/sales.csv", `id,n,sold\n${ROWS}`);
  project.write("models/files/sales.yaml", COLUMNS);
  project.write(`models/dw/${name}.yaml`, `${COLUMNS}constraints: {pk: {primary_key: [id]}}\n`);
  project.write(
    `interfaces/${name}.yaml`,
    `target: dw.${name}\nsources: {s: files.sales}\nmappings: {id: s.id, n: s.n, sold: s.sold}\nload: {${load}}\n`,
  );
}

function writeSums(project: Project, more = ""): void {
  project.write("models/dw/sums.yaml", "columns: {period: {type: DATE, role: period}, n: BIGINT}\n");
  const load = `{strategy: aggregate, date: s.sold, grain: year${more}}`;
  project.write(
    "interfaces/sums.yaml",
    `target: dw.sums\nsources: {s: dw.sale}\nmappings: {n: sum(s.n)}\nload: ${load}\n`,
  );
}

const run = (project: Project, ...args: string[]) => expect(project.cli("run", ...args).status).toBe(0);
const count = (project: Project, table = "sale") => Number(project.query(`select count(*) from dw.${table}`)[1]);
const questions = (page: Page) => page.getByRole("group", { name: "Questions" });
const succeeded = (page: Page) => expect(page.getByText("succeeded", { exact: true }).first()).toBeVisible();
const KEEP_ONE = ", keep: {period: year, count: 1}";

test.use({ previews: false });

test.describe("before a run deletes rows under a new setting", () => {
  test("it says how many of the detail a new keep trims, and asks until it is answered", async ({ page, project }) => {
    writeSale(project);
    writeSums(project);
    run(project);
    const ui = designer(page);
    await page.goto("/interfaces/sums?tab=load");
    await ui.enter("Periods to keep", "1");
    await ui.button("Run").click();
    await expect(questions(page)).toContainText("“Of the detail, keep”, this run would delete 2 rows of dw.sale");
    await page.reload();
    await ui.button("Run").click();
    await expect(page.getByRole("link", { name: "Details" })).toHaveAttribute("href", /runs\/3/);
    await expect(questions(page)).toContainText("2 rows of dw.sale");
    expect(count(project)).toBe(3);
    await ui.button("Delete those rows and load").click();
    await expect(page.getByText("2 trimmed from the detail")).toBeVisible();
    expect(count(project)).toBe(1);
  });

  test("it asks for a dependent too, and the page shows what that did", async ({ page, project }) => {
    writeSale(project);
    writeSums(project);
    run(project);
    writeSums(project, KEEP_ONE);
    const ui = designer(page);
    await page.goto("/interfaces/sale?tab=load");
    await page.getByRole("checkbox", { name: "Refresh dependents" }).check();
    await expect(page.locator(".dependent")).toContainText(`Removes detail before ${YEAR - 1}: 2 rows.`);
    await ui.button("Run").hover();
    await expect(ui.button("Run")).toHaveAttribute("title", "Saves, then loads sale, sums");
    await ui.button("Run").click();
    await expect(questions(page)).toContainText("“Refresh dependents”");
    await expect(questions(page)).toContainText("would delete 2 rows of dw.sale");
    expect(count(project)).toBe(3);
    await ui.button("Delete those rows and load").click();
    await expect(page.getByRole("list", { name: "Also in this run" })).toContainText(/sums.*2 trimmed from the detail/);
    await expect(page.getByText("2 trimmed from the detail")).toBeInViewport({ ratio: 1 });
    await page.getByRole("list", { name: "Also in this run" }).getByRole("link", { name: "sums" }).click();
    expect(count(project)).toBe(1);
  });

  test("it asks about missing rows once, and again if they have become more", async ({ page, project }) => {
    writeSale(project);
    run(project);
    const [ui, lines] = [designer(page), ROWS.split("\n")];
    const keepLines = (kept: number) =>
      project.write("data/sales.csv", `id,n,sold\n${lines.slice(0, kept).join("\n")}\n`);
    keepLines(2);
    await page.goto("/interfaces/sale?tab=load");
    await page.getByRole("radio", { name: /^Delete/ }).check();
    await ui.button("Run").click();
    await expect(questions(page)).toContainText("would delete 1 row of dw.sale");
    keepLines(1);
    await ui.button("Delete those rows and load").click();
    await expect(questions(page)).toContainText("would delete 2 rows of dw.sale");
    expect(count(project)).toBe(3);
    await ui.button("Delete those rows and load").click();
    await expect(page.getByText("2 deleted")).toBeVisible();

    project.write("data/sales.csv", `id,n,sold\n${lines[1]}\n`);
    await ui.button("Run").click();
    await expect(page.getByText("1 deleted")).toBeVisible();
  });

  test("it asks about a new filter, and the terminal doesn't", async ({ page, project }) => {
    writeSale(project, "strategy: merge, missing: delete");
    run(project);
    project.write("interfaces/sale.yaml", `${project.read("interfaces/sale.yaml")}filters: [s.n > 5]\n`);
    await page.goto("/");
    await designer(page).button("Run all").click();
    await expect(questions(page)).toContainText("“Filter”, this run would delete 1 row of dw.sale");
    run(project);
    expect(count(project)).toBe(2);
  });
});

test("the next run promises no trim that the plan would leave out", async ({ page, project }) => {
  writeSale(project);
  run(project);
  writeSums(project, KEEP_ONE);
  const [ui, forecast] = [designer(page), page.locator(".forecast")];
  await page.goto("/interfaces/sums?tab=load");
  await expect(forecast).toHaveText(`Builds every year. Removes detail before ${YEAR - 1}: 2 rows.`);
  await ui.enter("From", `${YEAR - 2}-01-01`);
  await expect(forecast).toHaveText(
    `Builds every year from ${YEAR - 2} on. Removes no detail, because no aggregate holds the rows before its “From”.`,
  );
  await expect(page.getByRole("listitem", { name: `${YEAR - 3}: ` })).toHaveCount(0);
  await ui.button("Run").click();
  await succeeded(page);
  expect([count(project), count(project, "sums")]).toEqual([3, 2]);
});

test("the next run says when it would pass over the step", async ({ page, project }) => {
  writeSale(project);
  // Files are known to be unchanged only once their times are safely past.
  await expect.poll(() => project.cli("run", "--json").stdout).toContain("is_passed_over");
  await page.goto("/interfaces/sale?tab=load");
  await expect(page.locator(".next-run")).toContainText("it is up to date");
  await page.getByRole("radio", { name: /^Delete/ }).check();
  await expect(page.locator(".forecast")).toContainText("Deletes the rows");
  await expect(page.locator(".next-run")).not.toContainText("it is up to date");
});

test("on a rehearsal's or a run's page, Run means that selection or plan", async ({ page, project }) => {
  for (const name of ["a", "b", "c"]) writeSale(project, "strategy: merge", name);
  project.write("plans/nightly.yaml", "run: [b]\n");
  const ui = designer(page);
  const tables = () =>
    project.query("select table_name from duckdb_tables() where schema_name = 'dw' order by 1").slice(1);
  await page.goto("/interfaces/a");
  await ui.button("Rehearse").click();
  await expect(page).toHaveURL(/runs\/1/);
  await ui.button("Run a").click();
  await expect(page).toHaveURL(/runs\/2/);
  await succeeded(page);
  expect(tables()).toEqual(["a"]);

  run(project, "--plan", "nightly", "--rehearse");
  await page.goto("/runs/3");
  await ui.button("Run plan nightly").click();
  await expect(page).toHaveURL(/runs\/4/);
  await succeeded(page);
  expect(tables()).toEqual(["a", "b"]);
  await page.getByRole("link", { name: "runs", exact: true }).click();
  await expect(ui.button("Run all")).toBeVisible();
});

test("Discard asks once for the columns of all steps, and follows its run to a failure", async ({ page, project }) => {
  for (const name of ["a", "b"]) writeSale(project, "strategy: merge", name);
  run(project);
  for (const name of ["a", "b"]) {
    project.write(`models/dw/${name}.yaml`, "columns: {id: INTEGER}\nconstraints: {pk: {primary_key: [id]}}\n");
    const filter = name === "b" ? "filters: [\"CAST('x' || s.id AS INTEGER) > 0\"]\n" : "";
    const body = `sources: {s: files.sales}\n${filter}mappings: {id: s.id}\nload: {strategy: merge}\n`;
    project.write(`interfaces/${name}.yaml`, `target: dw.${name}\n${body}`);
  }
  const ui = designer(page);
  await page.goto("/");
  await ui.button("Run all").click();
  await expect(questions(page).getByRole("alert")).toHaveCount(4);
  await expect(page.locator("main")).not.toContainText("--discard");
  await ui.button("Discard those values and load").click();
  await expect(page).toHaveURL(/runs\/3/);
  await expect(page.getByRole("alert")).toContainText("3 rows are rejected");
  await expect(questions(page)).toHaveCount(0);
  expect(project.query("from dw.a limit 0")).toEqual(["id"]);
});

test("a rehearsal that asks goes ahead as a rehearsal", async ({ page, project }) => {
  writeSale(project);
  run(project);
  project.write("models/dw/sale.yaml", "columns: {id: INTEGER}\nconstraints: {pk: {primary_key: [id]}}\n");
  project.write("interfaces/sale.yaml", project.read("interfaces/sale.yaml").replace(", n: s.n, sold: s.sold", ""));
  await page.goto("/interfaces/sale");
  await designer(page).button("Rehearse").click();
  await designer(page).button("Go ahead and rehearse").click();
  await expect(page.getByText("dw.sale has 3 rows before")).toBeVisible();
  expect(project.query("from dw.sale limit 0")).toEqual(["id,n,sold"]);
});

test.describe("a message names the control and leads to it", () => {
  const KEYS = /--[a-z]|allow_empty|max_rejects|csv\.[a-z]|changed_on|keep\.period|add_row/;
  type Case = { label: string; field?: string; url: RegExp; spoil(project: Project): void };
  const load = (name: string) => new RegExp(`/interfaces/${name}\\?tab=load$`);
  const cases: Case[] = [
    {
      label: "Allow an empty load",
      url: load("sale"),
      spoil(project) {
        writeSale(project, "strategy: replace");
        run(project);
        project.write("data/sales.csv", "id,n,sold\n");
      },
    },
    { label: "Most rejects", url: load("sale"), spoil: (it) => it.write("data/sales.csv", "id,n,sold\n1,lots,\n") },
    { label: "Date format", url: /files\/sales$/, spoil: (it) => it.write("data/sales.csv", "id,n,sold\n1,1,soon\n") },
    {
      label: "Encoding",
      url: /files\/sales$/,
      spoil: (it) => it.write("data/sales.csv", Buffer.from("id,n,sold,note\n1,1,,caf\xe9\n", "latin1")),
    },
    { label: "Changed on", url: load("sale"), spoil: (it) => writeSale(it, "strategy: merge, lookback: 3 days") },
    {
      label: "Of the detail, keep",
      field: "Periods to keep",
      url: load("sums"),
      spoil: (it) => writeSums(it, ", keep: {period: month, count: 1}"),
    },
    {
      label: "Add a version",
      field: "On change",
      url: /dw\/sale$/,
      spoil: (it) =>
        it.write(
          "models/dw/sale.yaml",
          it.read("models/dw/sale.yaml").replace("n: INTEGER", "n: {type: INTEGER, on_change: add_row}"),
        ),
    },
  ];
  for (const { label, field, url, spoil } of cases) {
    test(label, async ({ page, project }) => {
      writeSale(project);
      spoil(project);
      await page.goto("/");
      await designer(page).button("Run all").click();
      await expect(page).toHaveURL(/\/runs/);
      const link = page.getByRole("link", { name: `“${label}”` });
      await expect(link).toBeVisible();
      await expect(page.locator("main")).not.toContainText(KEYS);
      await link.click();
      await expect(page).toHaveURL(url);
      await expect(page.locator(":focus")).toHaveAttribute("aria-label", field ?? label);
      await expect(page.locator("main")).not.toContainText(KEYS);
    });
  }
});
