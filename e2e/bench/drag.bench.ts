import type { Page } from "@playwright/test";
import { type Benchmark, median, ms, percentile, range, settled } from "./harness.ts";

const [SOURCES, COLUMNS_EACH, MOVES] = [20, 15, 240];

/** The time from each frame to the next while `act` goes on. */
async function frames(page: Page, act: () => Promise<unknown>): Promise<number[]> {
  const recording = await page.evaluateHandle(() => {
    const state = { times: [] as number[], isOver: false };
    const note = (time: number) => state.isOver || (state.times.push(time) && requestAnimationFrame(note));
    requestAnimationFrame(note);
    return state;
  });
  await act();
  const times = await recording.evaluate((state) => Object.assign(state, { isOver: true }).times);
  return times.slice(1).map((time, index) => time - (times[index] ?? time));
}

export default (async (bench) => {
  const project = bench.project();
  const [sources, columns] = [range(SOURCES).map((n) => `s${n}`), range(COLUMNS_EACH).map((n) => `c${n}`)];
  for (const source of sources) project.write(`data/${source}.csv`, `${columns}\n${range(COLUMNS_EACH)}\n`);
  project.cli("reverse", "files");
  const each = (line: (source: string, column: string) => string) =>
    sources.flatMap((source) => columns.map((column) => `  ${source}_${column}: ${line(source, column)}\n`)).join("");
  project.write("models/dw/wide.yaml", `columns:\n${each(() => "BIGINT")}`);
  const joins = sources.slice(1).map((it, n) => `{left: s${n}, right: ${it}, condition: s${n}.c0 = ${it}.c0}`);
  project.write(
    "interfaces/wide.yaml",
    `target: dw.wide
sources: {${sources.map((source) => `${source}: files.${source}`).join(", ")}}
joins: [${joins.join(", ")}]
mappings:\n${each((source, column) => `${source}.${column}`)}`,
  );

  const page = await bench.page();
  await page.goto(`${await bench.serve(project)}/interfaces/wide`);
  const box = page.locator('[data-source="s1"]');
  await box.click();
  await settled(page);
  const idle = median(await frames(page, () => page.waitForTimeout(1000)));

  const from = await box.boundingBox();
  if (!from) throw new Error("the box is not on screen");
  const [x, y] = [from.x + from.width / 2, from.y + from.height / 2];
  await page.mouse.move(x, y);
  await page.mouse.down();
  const dragging = await frames(page, async () => {
    for (const step of range(MOVES)) await page.mouse.move(x + 60 * Math.sin(step / 20), y + 10 + step / 4);
  });
  if ((await box.boundingBox())?.y === from.y) throw new Error("the box did not move");
  await page.mouse.up();
  const slow = percentile(dragging, 0.95);
  const detail = `95th percentile ${ms(slow)} of ${dragging.length} frames, idle ${ms(idle)}`;
  return [{ what: "a frame while dragging, over an idle one", value: slow / idle, reach: 2, unit: "×", detail }];
}) satisfies Benchmark;
