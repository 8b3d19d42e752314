import { hands, walkTo } from "./support/hands.ts";
import { designer, expect, test } from "./support/index.ts";

test.beforeEach(({ project }) => {
  project.write("data/orders.csv", "id,shop,placed\n1,a,2024-03-01 10:00:00\n2,a,2024-03-02 11:30:00\n");
  project.write("data/lines.csv", "order_id,shop,sku,units\n1,a,tea,2\n2,a,mug,1\n2,b,pot,5\n");
  expect(project.cli("reverse", "files").status).toBe(0);
  project.write("models/dw/sales.yaml", "columns:\n  id: BIGINT\n  day: DATE\n");
  project.write("interfaces/sold.yaml", "description: Empty.\n");
});

for (const [way, carry] of Object.entries(hands)) {
  test.describe(way, () => {
    test.use({ hasTouch: way === "touch", previews: way === "mouse" });

    test("makes sources, a target, a join, a filter, mappings and new columns", async ({ page, project }) => {
      const ui = designer(page);
      await page.goto("/interfaces/sold");
      await carry(page, ui.datastore("files.orders"));
      await carry(page, ui.datastore("files.lines"));
      await carry(page, ui.datastore("dw.sales"), ui.target);
      await carry(page, ui.column("orders.id"), ui.column("lines.order_id"));
      await carry(page, ui.column("orders.shop"), ui.column("lines.shop"));
      await carry(page, ui.source("orders"), ui.target);
      await carry(page, ui.column("orders.placed"), ui.targetColumn("day"));
      await expect(ui.targetColumn("day")).toContainText("orders.placed::DATE");

      await carry(page, ui.column("lines.units"));
      await expect(ui.field("Condition")).toBeFocused();
      await page.keyboard.type("> 1");
      await page.keyboard.press("Escape");

      if (way === "keyboard") {
        await walkTo(page, ui.column("lines.sku"));
        await page.keyboard.press("Shift+ArrowDown");
      } else {
        await ui.column("lines.sku").click();
        await ui.column("lines.units").click({ modifiers: ["Shift"] });
      }
      const end = way === "keyboard" ? ui.target : page.getByRole("button", { name: "New column" });
      await carry(page, ui.column("lines.units"), end);
      await expect(ui.targetColumn("sku")).toBeVisible();
      await ui.save();
      expect(project.read("interfaces/sold.yaml")).toContain("orders.id = lines.order_id AND orders.shop = lines.shop");
      expect(project.cli("run").status).toBe(0);
      expect(project.query("FROM dw.sales")).toEqual(["id,day,sku,units", "1,2024-03-01,tea,2"]);
    });

    test("makes a table from a source, as one step of undo", async ({ page }) => {
      const ui = designer(page);
      await page.goto("/interfaces/sold");
      await carry(page, ui.datastore("files.orders"));
      await carry(page, ui.source("orders"), ui.target);
      await expect(ui.targetColumn("placed")).toContainText("orders.placed");
      await page.keyboard.press("Control+z");
      await expect(ui.datastore("dw.sold")).toHaveCount(0);
      await expect(ui.source("orders")).toBeVisible();
      await page.keyboard.press("Control+Shift+z");
      await expect(ui.target).toContainText("dw.sold");
    });
  });
}
