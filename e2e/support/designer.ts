import { readFileSync } from "node:fs";
import { expect, type Page } from "@playwright/test";
import { drag } from "./drag.ts";
import type { Project } from "./project.ts";

export const MEMBERS = "id,name,dimension\n1,Paris,Entity\n2,Lyon,Entity\n3,Cash,Account\n";
export const PROPERTIES = "member_id,currency\n1,EUR\n2,CHF\n3,USD\n9,GBP\n";

/** The designer by its test hooks and accessible names. */
export function designer(page: Page) {
  const hook = (name: string) => (value: string) => page.locator(`[data-${name}="${value}"]`);
  const button = (name: string) => page.getByRole("button", { name, exact: true });
  const [canvas, preview] = [page.locator("[data-canvas]"), page.locator("[data-preview]")];
  return {
    button,
    canvas,
    preview,
    datastore: hook("datastore"),
    source: hook("source"),
    column: hook("column"),
    targetColumn: hook("target-column"),
    target: page.locator("[data-target]"),
    field: (name: string) => page.getByRole("textbox", { name, exact: true }),

    async create(opener: string, name: string) {
      await button(opener).click();
      await page.getByRole("textbox", { name: "Name of the new" }).fill(name);
      await page.keyboard.press("Enter");
      await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
    },

    addSource: (name: string, x: number, y: number) => drag(page, hook("datastore")(name), { within: canvas, x, y }),

    async enter(label: string, text: string) {
      await page.getByLabel(label, { exact: true }).fill(text);
      await page.keyboard.press("Enter");
    },

    /** Types into the editor that has the focus, and takes the completion that it offers first. */
    async complete(typed: string, offered: string) {
      await page.keyboard.type(typed);
      // While the list is out of date, it ignores Enter.
      const list = page.locator(".cm-tooltip-autocomplete:not(.cm-tooltip-autocomplete-disabled)");
      await expect(list.getByRole("option", { selected: true })).toContainText(offered);
      await page.keyboard.press("Enter");
    },

    async download(format: string) {
      const [file] = await Promise.all([page.waitForEvent("download"), button(`Download ${format}`).click()]);
      return readFileSync(await file.path());
    },

    async save() {
      await page.keyboard.press("Control+s");
      await expect(page.getByText("Saved", { exact: true })).toBeVisible();
    },

    /** Rows are cells joined by commas, in any order. */
    async expectRows(expected: string[]) {
      const shown = () =>
        preview
          .locator("tbody tr")
          .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent).join()).sort());
      await expect.poll(shown, { timeout: 45_000, intervals: [50] }).toEqual(expected.toSorted());
    },
  };
}

/** Members joined to their properties and filtered, as the interface `entity`. */
export function writeEntity(project: Project): void {
  project.write("data/members.csv", MEMBERS);
  project.write("data/properties.csv", PROPERTIES);
  expect(project.cli("reverse", "files").status).toBe(0);
  project.write("models/dw/entity.yaml", "columns:\n  id: BIGINT\n  name: VARCHAR\n  currency: VARCHAR\n");
  project.write(
    "interfaces/entity.yaml",
    `target: dw.entity
sources:
  m: files.members
  p: files.properties
joins:
  - left: m
    right: p
    condition: m.id = p.member_id
filters:
  - m.dimension = 'Entity'
mappings:
  id: m.id
  name: m.name
load:
  strategy: replace
`,
  );
}
