import type { Locator, Page } from "@playwright/test";
import { designer, drag, expect, type Project, test } from "./support/index.ts";

test.use({ viewport: { width: 1024, height: 720 } });

/** Of the texts in an element, as they are drawn: the size of the smallest, in pixels. */
function smallestText(within: Locator): Promise<number> {
  return within.evaluate((root) => {
    const hasText = (element: Element): boolean =>
      [...element.childNodes].some((node) => node instanceof Text && /\w/.test(node.data));
    const size = (element: Element): number => {
      const drawn = element.getBoundingClientRect().width;
      const own = element instanceof SVGGraphicsElement ? element.getBBox().width : 0;
      const scene = element.closest(".scene");
      const scale = scene ? new DOMMatrix(getComputedStyle(scene).transform).a : own ? drawn / own : 1;
      return Number.parseFloat(getComputedStyle(element).fontSize) * scale;
    };
    const shown = [...root.querySelectorAll(":not(title)")].filter((it) => hasText(it) && it.checkVisibility());
    return shown.length ? Math.min(...shown.map(size)) : 0;
  });
}

/** It is in view as it is, and nothing lies over it. */
async function expectUncovered(element: Locator): Promise<void> {
  await expect(element).toBeInViewport({ ratio: 0.99 });
  const isOnTop = await element.evaluate((own) => {
    const { x, y, width, height } = own.getBoundingClientRect();
    return own.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
  expect(isOnTop, `${element} is on top`).toBe(true);
}

const tab = (page: Page, name: string): Promise<void> =>
  page
    .getByRole("main")
    .getByRole("link", { name: RegExp(`^${name}`) })
    .click();

const NUMBERS = Array.from({ length: 60 }, (_, n) => String(n).padStart(2, "0"));

/** Sixty columns on each side, with no name in common. */
function writeWide(project: Project, mapped: string[]): void {
  const line = (cell: (n: string) => string): string => `${NUMBERS.map(cell).join()}\n`;
  const rows = NUMBERS.map((row) => line((n) => `r${row}c${n}`));
  project.write("data/wide.csv", line((n) => `in_${n}`) + rows.join(""));
  const columns = (stem: string): string => `columns:\n${NUMBERS.map((n) => `  ${stem}_${n}: VARCHAR\n`).join("")}`;
  project.write("models/files/wide.yaml", columns("in"));
  project.write("models/dw/wide.yaml", columns("out"));
  const mappings = mapped.map((n) => `out_${n}: w.in_${n}`).join(", ");
  project.write(
    "interfaces/wide.yaml",
    `target: dw.wide\nsources: {w: files.wide}\nmappings: {${mappings}}\nload: {strategy: replace}\n`,
  );
}

test.describe("in the example", () => {
  test.use({ example: true, previews: false });

  test("the tools are in reach at 1024 px, and no zoom makes text smaller than 11 px", async ({ page }) => {
    const ui = designer(page);
    await page.goto("/interfaces/fact_sales");
    await ui.button("Tidy").click();
    const top = async (name: string) => (await ui.button(name).boundingBox())?.y;
    expect(await top("Fit")).toBe(await top("Undo"));
    for (const spot of [ui.source("o"), ui.column("l.price"), ui.column("c.customer_key"), ui.targetColumn("amount")]) {
      await expectUncovered(spot);
    }
    expect(await smallestText(ui.canvas)).toBeGreaterThanOrEqual(11);
    for (const _ of [1, 2, 3]) await ui.button("Zoom out").click();
    expect(await smallestText(ui.canvas)).toBeGreaterThanOrEqual(11);
    await tab(page, "Flow");
    await expect(page.locator(".diagram text").first()).toBeVisible();
    expect(await smallestText(page.locator(".diagram svg"))).toBeGreaterThanOrEqual(10.95);
    await tab(page, "Mapping");
    // The list of datasets takes more of the bar.
    await ui.button("Add a dataset").click();
    await expect(page.getByLabel("Dataset", { exact: true })).toBeVisible();
    for (const name of ["Undo", "Auto-map", "Zoom out", "Zoom in", "Tidy", "Fit"])
      await expectUncovered(ui.button(name));
  });

  for (const width of [1024, 1280]) {
    test(`a load's counts, a table's columns and the tree's names are whole at ${width} px`, async ({
      page,
      project,
    }) => {
      expect(project.cli("run").status).toBe(0);
      await page.setViewportSize({ width, height: 720 });
      await page.goto("/interfaces/fact_sales");
      await designer(page).button("Last load").click();
      for (const text of ["2,388 read", "0 deleted", "3 rejected", "See the rejected rows"]) {
        await expectUncovered(page.locator(".panel").getByText(text, { exact: true }));
      }
      for (const name of ["shop.products", "dw.dim_customer", "dw.fact_sales"]) {
        await designer(page).datastore(name).click();
        await expect(page.getByRole("heading", { name, exact: true })).toBeVisible();
        const parts = page.locator(".work > .page, .tree .name, .columns input[list], .panel .bar .name");
        const cut = await parts.evaluateAll((all) =>
          all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.outerHTML.slice(0, 120)),
        );
        expect(cut, name).toEqual([]);
      }
    });
  }

  test("the hints suit the open tab", async ({ page }) => {
    const inspector = page.getByRole("complementary", { name: "Inspector" });
    await page.goto("/interfaces/fact_sales");
    await expect(inspector).toContainText("What to drag");
    const hints = { Flow: "Reading the flow", SQL: "Reading the SQL", Load: "Rehearse", Rejects: "Dismiss" };
    for (const [name, words] of Object.entries(hints)) {
      await tab(page, name);
      await expect(inspector).toContainText(words);
      await expect(inspector).not.toContainText("drag");
    }
  });

  test("the SQL tab opens on the flow's own SELECT, which gives the rows that are loaded", async ({
    page,
    project,
  }) => {
    expect(project.cli("run").status).toBe(0);
    await page.goto("/interfaces/large_orders?tab=sql");
    const [select, statements] = [page.locator("[data-select] pre"), page.locator(".sql details pre")];
    await expect(select).toContainText(/^WITH order_totals AS \(\n {2}SELECT\n {4}s\.order_id,\n/);
    await expect(select.locator(".tok-keyword").first()).toHaveText("WITH");
    const own = ((await select.textContent()) ?? "").replace(
      "$large_order",
      "(SELECT min(total) FROM dw.large_orders)",
    );
    expect(project.query(`${own} ORDER BY 1`)).toEqual(project.query("FROM dw.large_orders ORDER BY 1"));
    await expect(statements).toContainText("INSERT INTO");
    await expect(statements).toBeHidden();
    await page.getByText("The load's statements").first().click();
    await expect(statements.locator(".tok-keyword").first()).toBeVisible();
    expect(project.cli("sql", "large_orders", "--flow").stdout.trim()).toBe(await select.textContent());
  });

  test("the overview has one box for a load and its table, and fills its room", async ({ page, project }) => {
    expect(project.cli("run").status).toBe(0);
    await page.goto("/");
    const [graph, picture] = [page.locator(".graph"), page.locator(".graph svg")];
    await expect(graph.locator("a").filter({ hasText: "fact_sales" })).toHaveText([/dw\.fact_sales.*merge.*warned/s]);
    for (const size of [page.viewportSize(), { width: 1280, height: 720 }, { width: 1600, height: 900 }]) {
      if (size) await page.setViewportSize(size);
      const share = async (): Promise<number> => {
        const [room, drawn] = [await graph.boundingBox(), await picture.boundingBox()];
        return room && drawn ? Math.min(drawn.width / room.width, drawn.height / room.height) : 0;
      };
      await expect.poll(share).toBeGreaterThan(0.85);
      await expect(picture).toBeInViewport({ ratio: 0.99 });
      expect(await smallestText(picture)).toBeGreaterThanOrEqual(10.95);
    }
    await page.setViewportSize({ width: 1024, height: 600 });
    for (const name of ["Runs", "Query", "Publish"])
      await expectUncovered(page.getByRole("link", { name, exact: true }));
  });
});

test.describe("without previews", () => {
  test.use({ previews: false });

  test("sixty columns are mapped onto sixty without scrolling", async ({ page, project }) => {
    writeWide(project, ["00", "01"]);
    const ui = designer(page);
    await page.goto("/interfaces/wide");
    await expect(page.locator("[data-column]")).toHaveCount(2);
    await expect(ui.button("Show 58 more columns")).toBeVisible();
    expect(await smallestText(ui.canvas)).toBeGreaterThanOrEqual(11);

    const [source, target] = [page.getByLabel("Find a column of w"), page.getByLabel("Find a column of the target")];
    await source.click();
    for (const [from, to] of ["59 30", "31 58"].map((pair) => pair.split(" "))) {
      await expect(source).toBeFocused();
      await page.keyboard.type(`${from}\n`);
      await expect(target).toBeFocused();
      await page.keyboard.type(`${to}\n`);
      await expect(ui.targetColumn(`out_${to}`)).toContainText(`w.in_${from}`);
    }
    await source.fill("in 45");
    await target.fill("44");
    await drag(page, ui.column("w.in_45"), ui.targetColumn("out_44"));
    await expect(ui.targetColumn("out_44")).toContainText("w.in_45");

    for (const field of [source, target]) await field.press("Escape");
    await ui.button("Unused columns of w").click();
    await ui.button("Unmapped columns of the target").click();
    for (const n of ["02", "03", "04"]) {
      await expect(page.locator("[data-column]").first()).toContainText(`in_${n}`);
      await ui.column(`w.in_${n}`).click();
      await ui.targetColumn(`out_${n}`).click();
    }
    await expect(page.locator("[data-column]")).toHaveCount(52);
    await ui.button("Tidy").click();
    await expect(page.locator("[data-column]")).toHaveCount(8);
    await ui.button("Save").click();
    await expect.poll(() => project.read("interfaces/wide.yaml").match(/w\.in_/g)?.length).toBe(8);
  });

  test("a source that is new stays unfolded at its first wire", async ({ page, project }) => {
    writeWide(project, []);
    const ui = designer(page);
    await page.goto("/interfaces/wide");
    await drag(page, ui.column("w.in_01"), ui.targetColumn("out_02"));
    await expect(ui.targetColumn("out_02")).toContainText("w.in_01");
    await expect(page.locator("[data-column]")).toHaveCount(60);
    await ui.button("Hide the unused columns").press("Enter");
    await expect(page.locator("[data-column]")).toHaveCount(1);
  });

  test("rejects are grouped by cause, with the bad cell first and nothing over it", async ({ page, project }) => {
    const many = Array.from({ length: 22 }, (_, n) => `${n + 10},Ann,x${n},1\n`).join("");
    project.write("data/people.csv", `id,name,age,size\n1,Bo,3,tall\n2,Cy,4,5\n${many}`);
    const columns = "columns: {id: INTEGER, name: VARCHAR, age: INTEGER, size: INTEGER}\n";
    for (const model of ["files", "dw"]) project.write(`models/${model}/people.yaml`, columns);
    project.write(
      "interfaces/people.yaml",
      `target: dw.people\nsources: {p: files.people}\nmappings: {id: p.id, name: p.name, age: p.age, size: p.size}
load: {strategy: replace, max_rejects: unlimited}\n`,
    );
    expect(project.cli("run").status).toBe(0);
    await page.goto("/interfaces/people?tab=rejects");
    const cause = (name: string): Locator =>
      page.getByRole("region", { name: `A value of the wrong type in ${name}`, exact: true });
    await expect(cause("size").locator("tbody td").first()).toHaveText("tall");
    const first = cause("age").locator("tbody tr").first();
    await expect(first.getByRole("cell").first()).toHaveText("x0");
    for (const part of [first.locator(".bad"), first.getByRole("cell", { name: "Ann" }), first.getByText("Dismiss")]) {
      await expectUncovered(part);
    }
    await cause("age").getByRole("button", { name: "Next" }).click();
    await expect(cause("age").locator(".bad")).toHaveText(["x20", "x21"]);
    await cause("age").getByRole("button", { name: "Dismiss all 22" }).click();
    await expect(page.getByRole("link", { name: "Rejects 1", exact: true })).toBeVisible();
    expect(project.cli("rejects", "people").stdout).toMatch(/^[^x]*tall[^\n]*\n[^\n]*\n$/);
    await cause("age, dismissed").getByRole("button", { name: "Reopen all 22" }).click();
    await expect(page.getByRole("link", { name: "Rejects 23" })).toBeVisible();
  });
});

test.describe("with the example's previews", () => {
  test.use({ example: true });

  test("nothing in the preview's bar covers anything else", async ({ page, project }) => {
    expect(project.cli("run").status).toBe(0);
    await page.goto("/interfaces/fact_sales");
    await expect(page.getByText("Only the 2 rejects")).toBeVisible({ timeout: 45_000 });
    for (const text of ["Problems", "Last load", "Only the 2 rejects", "Preview on all rows", "Make a test"]) {
      await expectUncovered(page.locator(".panel .bar").getByText(text));
    }
  });
});

test("selecting a column scrolls the preview to it, and keeps the rows where they are", async ({ page, project }) => {
  writeWide(project, NUMBERS);
  const ui = designer(page);
  await page.goto("/interfaces/wide");
  const heading = (name: string): Locator => ui.preview.getByRole("columnheader", { name, exact: true });
  const top = (): Promise<number> => ui.preview.evaluate((rows) => rows.scrollTop);
  await expect(heading("out_00")).toBeVisible({ timeout: 45_000 });
  await ui.preview.evaluate((rows) => rows.scrollTo(0, 300));
  for (const name of ["out_12", "out_01", "out_09"]) {
    await ui.targetColumn(name).click();
    await expect(heading(name)).toBeInViewport({ ratio: 0.98 });
    expect(await top()).toBe(300);
  }
  await ui.column("w.in_11").click();
  await expect(heading("w.in_11")).toBeInViewport({ ratio: 0.98 });
});
