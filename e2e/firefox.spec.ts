// Playwright needs its own build of Firefox, or a newer one than Debian has, so Puppeteer drives this test.

import puppeteer, { type Page } from "puppeteer-core";
import { findFirefox } from "../scripts/browser.ts";
import type { Point } from "./support/drag.ts";
import { expect, MEMBERS, PROPERTIES, test as served } from "./support/index.ts";

const SLOW = { timeout: 60_000 };

const test = served.extend<{ firefox: Page }>({
  firefox: async ({ server }, use, info) => {
    const browser = await puppeteer.launch({ browser: "firefox", executablePath: findFirefox() });
    try {
      const [page, problems] = [await browser.newPage(), [] as string[]];
      page.on("pageerror", (error) => problems.push(String(error)));
      await page.setViewport({ width: 1280, height: 720 });
      await page.goto(server.url);
      await use(page);
      if (process.env.STARWRIGHT_PICTURES) await page.screenshot({ path: `${info.outputPath("firefox")}.png` });
      expect(problems, "problems in the page").toEqual([]);
    } finally {
      await browser.close();
    }
  },
});

/** A user's hands and eyes. Each takes a selector, and waits for it. */
function user(page: Page) {
  const locate = async (selector: string, offset?: Point): Promise<Point> => {
    const box = await (await page.waitForSelector(selector, { visible: true }))?.boundingBox();
    if (!box) throw new Error(`${selector} is not visible`);
    return { x: box.x + (offset?.x ?? box.width / 2), y: box.y + (offset?.y ?? box.height / 2) };
  };
  const texts = (selector: string): Promise<string[]> =>
    page.$$eval(selector, (all) => all.map((it) => it.textContent ?? ""));
  return {
    click: (selector: string): Promise<void> => page.locator(selector).click(),
    press: (name: string): Promise<void> =>
      page.locator(`::-p-xpath(//*[self::button or self::a][.="${name}"])`).click(),
    sees: (selector: string, text: string): Promise<void> =>
      expect.poll(async () => (await texts(selector)).join("\n"), SLOW).toContain(text),

    async drag(from: string, to: string, offset?: Point): Promise<void> {
      const start = await locate(from);
      await page.mouse.move(start.x, start.y);
      await page.mouse.down();
      await page.mouse.move(start.x + 8, start.y + 8, { steps: 2 });
      const end = await locate(to, offset);
      await page.mouse.move(end.x, end.y, { steps: 8 });
      await page.mouse.up();
    },
  };
}

test("in Firefox, two files are joined, filtered, mapped, previewed, loaded and traced", async ({
  firefox,
  project,
}) => {
  test.setTimeout(240_000);
  const [{ click, press, sees, drag }, canvas] = [user(firefox), "[data-canvas]"];
  await sees("main", "Start with some data");
  await firefox.evaluate(
    (files) => {
      const dataTransfer = new DataTransfer();
      for (const [name, text] of Object.entries(files)) dataTransfer.items.add(new File([text], name));
      document
        .querySelector("main")
        ?.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    },
    { "members.csv": MEMBERS, "properties.csv": PROPERTIES },
  );
  await sees("main", "dimension varchar");

  await click('[aria-label="Add interface"]');
  await firefox.waitForSelector(".new input:focus");
  await firefox.keyboard.type("entity\n");
  await sees("h1", "entity");
  await drag('[data-datastore="files.members"]', canvas, { x: 240, y: 50 });
  await drag('[data-datastore="files.properties"]', canvas, { x: 240, y: 260 });
  await drag('[data-column="members.id"]', '[data-column="properties.member_id"]');
  await drag('[data-column="members.dimension"]', canvas, { x: 400, y: 350 });
  await firefox.waitForSelector('[aria-label="Condition"]:focus');
  await firefox.keyboard.type("= 'Entity'");
  await drag('[data-source="members"]', "[data-target]");
  await drag('[data-column="properties.currency"]', ".target .row.last");
  await sees("[data-preview] tbody tr", "2LyonEntityCHF");
  await press("SQL");
  await sees("[data-select] .tok-string", "'Entity'");

  await press("Run");
  await sees(".panel", "succeeded");
  expect(project.query("FROM dw.entity ORDER BY id").slice(1)).toEqual(["1,Paris,Entity,EUR", "2,Lyon,Entity,CHF"]);
  await click('[data-datastore="files.members"]');
  await click("[data-preview] ::-p-text(Cash)");
  await press("Trace this row");
  await sees("[data-verdict=stopped]", "members.dimension = 'Entity' drops it");
});
