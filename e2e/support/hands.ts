import { expect, type Locator, type Page } from "@playwright/test";
import { designer } from "./designer.ts";
import { drag } from "./drag.ts";

/** One way of making gestures. Without `to`, what is carried goes to the empty canvas. */
export type Hand = (page: Page, from: Locator, to?: Locator) => Promise<void>;

/** A point of the canvas, in the window, with nothing around it. */
export function freePoint(page: Page) {
  return designer(page).canvas.evaluate((canvas) => {
    const { left, top, right, bottom } = canvas.getBoundingClientRect();
    const isFree = (x: number, y: number) =>
      [-30, 0, 30].every((dx) => [-30, 0, 30].every((dy) => document.elementFromPoint(x + dx, y + dy) === canvas));
    for (let x = left + 170; x < right; x += 20) {
      for (let y = top + 50; y < bottom - 80; y += 20) if (isFree(x, y)) return { x, y };
    }
    throw new Error("the canvas is full");
  });
}

export async function command(page: Page, words: string): Promise<void> {
  await page.keyboard.press("Control+k");
  await expect(page.getByRole("combobox", { name: "Find a command" })).toBeFocused();
  await page.keyboard.type(words);
  await page.keyboard.press("Enter");
}

async function pressUntil(page: Page, key: string, wanted: Locator): Promise<void> {
  await wanted.waitFor();
  for (let presses = 0; presses < 100; presses++) {
    if (await wanted.evaluate((element) => element.contains(document.activeElement))) return;
    await page.keyboard.press(key);
  }
  throw new Error(`${key} never reached ${wanted}`);
}

/** Brings the focus to a tree item or a spot of the canvas, by keys alone. */
export async function walkTo(page: Page, wanted: Locator): Promise<void> {
  if (await wanted.getAttribute("href")) return pressUntil(page, "Shift+Tab", wanted);
  if ((await page.locator("[data-canvas]:focus-within").count()) === 0) await command(page, "go to the canvas");
  await pressUntil(page, "ArrowRight", page.locator(".card, .pill").filter({ has: wanted }));
  await pressUntil(page, "ArrowDown", wanted);
}

export const hands: Record<string, Hand> = {
  async mouse(page, from, to) {
    await drag(page, from, to ?? (await freePoint(page)));
  },

  async touch(page, from, to) {
    const centre = async (element: Locator) => {
      const box = await element.boundingBox();
      if (!box) throw new Error(`${element} is not visible`);
      return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
    };
    const [start, end] = [await centre(from), to ? await centre(to) : await freePoint(page)];
    const session = await page.context().newCDPSession(page);
    await session.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [start] });
    // Sideways first, since up and down scrolls the tree.
    for (const point of [{ ...start, x: start.x + 30 }, { x: end.x - 5, y: end.y }, end]) {
      await session.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: [point] });
    }
    await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    await page.evaluate(() => new Promise(requestAnimationFrame));
  },

  async "two clicks"(page, from, to) {
    await from.locator(".grip").click();
    await expect(page.locator("[data-hint]")).toContainText("Holding");
    if (to) return to.click();
    const { x, y } = await freePoint(page);
    await page.mouse.click(x, y);
  },

  async keyboard(page, from, to) {
    await walkTo(page, from);
    const isColumn = await from.getAttribute("data-column");
    await page.keyboard.press("Space");
    await expect(page.locator("[data-hint]")).toContainText("Holding");
    if (to) await walkTo(page, to);
    await page.keyboard.press(isColumn && !to ? "f" : "Enter");
  },
};
