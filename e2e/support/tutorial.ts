import { expect, type Locator, type Page } from "@playwright/test";
import { designer } from "./designer.ts";
import { drag } from "./drag.ts";
import { type Section, sectionsOf, Terminal } from "./manual.ts";
import { type Server, serve } from "./server.ts";

export const TUTORIAL = "docs/tutorial.md";
export const SERVE = "starwright serve";
const SLOW = { timeout: 60_000 };

/** Called at the moment that each of the tutorial's pictures shows. */
type Photograph = (name: string) => Promise<void>;

/** A reader at one section, who presses only what that prints in bold. */
function reader(page: Page, { text }: Section, photograph: Photograph) {
  const bold = (words: string) => {
    expect(text).toContain(`**${words}**`);
    return words;
  };
  const click = (role: "link" | "button", words: string, within: Page | Locator = page) =>
    within
      .getByRole(role)
      .filter({ has: page.getByText(bold(words), { exact: true }) })
      .or(within.getByRole(role).and(page.getByText(words, { exact: true })))
      .click();
  return {
    page,
    photograph,
    bold,
    ui: designer(page),
    press: (words: string) => click("button", words),
    follow: (words: string) => click("link", words),
    async type(words: string) {
      expect(text).toContain(`\`${words}\``);
      await page.keyboard.type(words);
    },
  };
}

const step = (page: Page, status: string) => page.locator(".step").filter({ hasText: status });

/** What the tutorial says to do in the designer, by section. */
const GESTURES: Record<string, (hands: ReturnType<typeof reader>) => Promise<void>> = {
  async "2. Describe the files"({ ui, press }) {
    await press("Reverse all");
    await expect(ui.datastore("files.sales")).toBeVisible(SLOW);
  },

  async "3. Make the dimension"({ ui, bold, press, photograph }) {
    await ui.datastore(`files.${bold("customers")}`).click();
    await press("Make a dimension");
    await photograph("dimension");
    await press("Create");
    await expect(ui.targetColumn("customer_key")).toBeVisible();
  },

  async "4. Make the fact"({ page, ui, bold, press, type, photograph }) {
    await ui.datastore(`files.${bold("sales")}`).click();
    await press("Make a fact");
    await press("Create");
    await drag(page, ui.column(`sales.${bold("status")}`), { within: ui.canvas, x: 50, y: 230 });
    await expect(ui.field("Condition")).toBeFocused(SLOW);
    await type("<> 'void'");
    await expect(page.getByText("keeps 75%")).toBeVisible(SLOW);
    await press("Save");
    await expect(page.getByText("Saved", { exact: true })).toBeVisible();
    await photograph("fact");
  },

  async "5. Load it"({ page, follow, press, photograph }) {
    await follow("shop");
    await press("Run all");
    await expect(step(page, "succeeded")).toHaveCount(4, SLOW);
    await follow("shop");
    await photograph("overview");
  },

  async "6. A month later"({ page, ui, follow, press, type, photograph }) {
    await press("Run all");
    await expect(step(page, "failed")).toContainText("data/sales.csv:3", SLOW);
    await follow("See the rejected rows");
    await expect(page.getByRole("row", { name: /data\/sales.csv/ }).locator(".bad")).toHaveText("12.50 EUR", SLOW);
    await photograph("reject");
    await press("Correct");
    await expect(ui.field("amount")).toBeFocused();
    await type("12.50");
    await press("Apply");
    await expect(page.getByRole("row", { name: /corrected/ })).toBeVisible(SLOW);
    await press("Run");
    await expect(page.getByText("succeeded", { exact: true })).toBeVisible(SLOW);
  },

  async "7. Schedule it"({ page, ui, bold, follow, press, photograph }) {
    await ui.create("Add plan", "nightly");
    await page.getByLabel(bold("Starts")).selectOption(bold("At set times (cron)"));
    await follow("Publish the project");
    await press("Publish");
    await expect(page.getByRole("main")).toContainText("Version 1 is published", SLOW);
    await page.goBack();
    await expect(ui.button("Pause")).toBeVisible(SLOW);
    await photograph("plan");
  },
};

/** Follows the tutorial in `folder`. The designer must write the files that it gives for doing without the designer. */
export async function followTutorial(page: Page, folder: string, photograph: Photograph = async () => {}) {
  const [terminal, sections] = [new Terminal(folder), sectionsOf(TUTORIAL)];
  expect(sections.map((it) => it.heading)).toEqual(expect.arrayContaining(Object.keys(GESTURES)));
  const expected = new Map<string, string>();
  let server: Server | undefined;
  try {
    for (const section of sections) {
      const firstFolded = section.actions.find((it) => it.isFolded);
      for (const action of section.actions) {
        if (action === firstFolded) await GESTURES[section.heading]?.(reader(page, section, photograph));
        if (action.isFolded) {
          if ("file" in action) expected.set(action.file, action.text);
        } else if ("command" in action && action.command === SERVE) {
          server = await serve(terminal.project);
          await page.goto(server.url);
        } else {
          terminal.play(action);
        }
      }
    }
    for (const [file, text] of expected) expect(terminal.project.read(file), file).toBe(text);
  } finally {
    await server?.stop();
  }
}
