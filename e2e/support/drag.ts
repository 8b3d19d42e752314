import type { Locator, Page } from "@playwright/test";

export type Point = { x: number; y: number };
/** An element's centre, a point in the viewport, or an offset from an element's top left corner. */
export type Place = Locator | Point | (Point & { within: Locator });

/** Drags with real pointer events, in steps, as a hand would. */
export async function drag(page: Page, from: Place, to: Place): Promise<void> {
  // Hovering waits until the element is still and uncovered.
  if ("hover" in from) await from.hover();
  const start = await locate(from);
  await page.mouse.move(start.x, start.y);
  await page.mouse.down();
  // The end is found only once the drag has begun, since that may show or move it.
  await page.mouse.move(start.x + 8, start.y + 8, { steps: 2 });
  const end = await locate(to);
  await page.mouse.move(end.x, end.y, { steps: 8 });
  await page.mouse.up();
}

async function locate(place: Place): Promise<Point> {
  if ("hover" in place) {
    const { x, y, width, height } = await box(place);
    return { x: x + width / 2, y: y + height / 2 };
  }
  const origin = "within" in place ? await box(place.within) : { x: 0, y: 0 };
  return { x: origin.x + place.x, y: origin.y + place.y };
}

async function box(element: Locator) {
  await element.waitFor();
  const found = await element.boundingBox();
  if (!found) throw new Error(`${element} is not visible`);
  return found;
}
