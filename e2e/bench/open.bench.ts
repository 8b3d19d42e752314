import { chains } from "./chains.ts";
import { type Bench, type Benchmark, median, ms, range } from "./harness.ts";

const TIMES = 3;

/** From the start of navigation until the home page is painted. */
async function opening(bench: Bench, interfaces: number): Promise<number> {
  const [url, times] = [await bench.serve(chains(bench, interfaces)), [] as number[]];
  for (const _ of range(TIMES)) {
    const page = await bench.page();
    await page.goto(url, { waitUntil: "commit" });
    const painted = await page.waitForFunction(
      (last) =>
        document.querySelector("main") &&
        document.querySelector(`a[href="/interfaces/${last}"]`) &&
        new Promise<number>((resolve) => setTimeout(() => resolve(performance.now()))),
      `load_${interfaces - 1}`,
    );
    times.push(Number(await painted.jsonValue()));
    await page.close();
  }
  return median(times);
}

export default (async (bench) => {
  const [few, many] = [await opening(bench, 100), await opening(bench, 1000)];
  const detail = `1,000 in ${ms(many)}, 100 in ${ms(few)}`;
  return [{ what: "opening 1,000 interfaces, over 100", value: many / few, reach: 12, unit: "×", detail }];
}) satisfies Benchmark;
