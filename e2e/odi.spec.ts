import type { Page } from "@playwright/test";
import { audit } from "./support/audit.ts";
import { carried, designer, expect, test } from "./support/index.ts";
import { Export, WRITERS } from "./support/odi.ts";

test.use({ viewport: { width: 1280, height: 720 }, previews: false });

/** Two mappings that join the same files. `Tidied` calls a function of the database's. */
function exported(factor: number): string {
  const to = new Export(["c0", "c1"]);
  const [shop, dwh] = [to.model("SHOP", "FILE"), to.model("DWH", "ORACLE")];
  const file = (name: string) => to.table(shop, name, { ResName: `${name}.csv`, FileSepField: "2c" });
  const sources: [number, number] = [file("orders"), file("prices")];
  const total = (column: string) => (column === "c0" ? "A.c0" : `A.c1 * NVL(B.c1, 0) * ${factor}`);
  WRITERS["11g"](to, { name: "Totals", sources, target: to.table(dwh, "TOTALS"), expression: total });
  WRITERS["12c"](to, { name: "Tidied", sources, target: to.table(dwh, "TIDIED"), expression: () => "tidy.up(A.c0)" });
  to.add("Trt", { TrtName: "<b>Prepare</b>", TrtType: "U" });
  return to.toString();
}

async function drop(page: Page, files: Record<string, string>): Promise<void> {
  await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
  await page.dispatchEvent("body", "drop", { dataTransfer: await carried(page, files) });
}

test("a dropped export shows what it would make, and is one undo step", async ({ page, project }) => {
  const [ui, dialog] = [designer(page), page.getByRole("dialog")];
  project.write("data/SHOP/orders.csv", "1,2\n2,3\n3,0\n");
  project.write("data/SHOP/prices.csv", "1,10\n2,\n3,7\n");
  await page.goto("/");
  await drop(page, { "smart.xml": exported(1) });
  await expect(dialog).toContainText("It would add 2 models, 4 datastores and 2 interfaces.");
  await expect(dialog).toContainText("Of 2 mappings: 1 ready to run, 1 to be finished.");
  await expect(dialog.getByText("tidy.up(A.c0)").first()).toBeVisible();
  await expect(dialog.getByText("<b>Prepare</b>")).toBeVisible();
  await audit(page, "proposed");
  expect(String(await ui.download("the report"))).toContain("mapping Tidied → interfaces/Tidied.yaml");
  await ui.button("Cancel").click();
  await expect(ui.datastore("DWH.TOTALS")).toHaveCount(0);

  await drop(page, { "smart.xml": exported(1) });
  await ui.button("Import").click();
  await expect(ui.datastore("DWH.TOTALS")).toBeVisible();
  await audit(page, "imported");
  await page.keyboard.press("Control+z");
  await expect(page.locator("[data-datastore]")).toHaveCount(0);
  await expect(ui.button("Report of the import")).toHaveCount(0);
  await page.keyboard.press("Control+y");
  expect(project.exists("interfaces/Totals.yaml")).toBe(false);

  await ui.button("Report of the import").click();
  await dialog.getByText(/^Imported with an assumption/).click();
  await audit(page, "report");
  await dialog.getByRole("link", { name: "interfaces/Totals.yaml" }).click();
  await expect(ui.source("B")).toBeVisible();
  await ui.button("Run").click();
  await expect(page.getByText("2 inserted").first()).toBeVisible();
  expect(project.query("from DWH.TOTALS order by 1")).toEqual(["c0,c1", "1,20", "2,0"]);
});

test("a bad export changes nothing, and a second import keeps an edit unless told", async ({ page, project }) => {
  const [ui, dialog] = [designer(page), page.getByRole("dialog")];
  project.write("first.xml", exported(1));
  expect(project.cli("import", "odi", project.path("first.xml")).status).toBe(0);
  project.write("interfaces/Totals.yaml", project.read("interfaces/Totals.yaml").replace("* 1", "* 5"));
  const choose = (xml: string) =>
    page.getByLabel("Choose exports").setInputFiles({ name: "a.xml", mimeType: "text/xml", buffer: Buffer.from(xml) });
  await page.goto("/");
  await ui.button("Import from ODI").click();
  await audit(page, "empty");
  await choose(exported(7).slice(0, 900));
  await expect(dialog.getByRole("alert")).toContainText(/a\.xml:\d+: the file is cut off/);
  await expect(ui.button("Import")).toBeDisabled();

  await choose(exported(7));
  await expect(dialog).toContainText("It would change nothing.");
  await expect(dialog).toContainText("1 kept as edited");
  await expect(ui.button("Import")).toBeDisabled();
  await page.getByLabel("Write over what was edited").check();
  await expect(dialog).toContainText("It would change 1 interface.");
  await audit(page, "again");
  await ui.button("Import").click();
  await ui.save();
  expect(project.read("interfaces/Totals.yaml")).toContain("* 7");
});

test("a dropped folder is searched for exports", async ({ page, project }) => {
  project.write("from odi/project/smart.xml", exported(1));
  project.write("from odi/pom.xml", "<project/>");
  project.write("from odi/.hidden/cut.xml", "<SunopsisExport>");
  await page.goto("/");
  await expect(designer(page).button("Import from ODI")).toBeVisible();
  // A page can't make a folder to drop, so the browser is asked to.
  const browser = await page.context().newCDPSession(page);
  const data = { items: [], files: [project.path("from odi")], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"] as const)
    await browser.send("Input.dispatchDragEvent", { type, x: 600, y: 400, data });
  await expect(page.getByRole("dialog")).toContainText("in 1 file. Of 2 mappings");
  await expect(page.getByRole("dialog")).toContainText("pom.xml");
});
