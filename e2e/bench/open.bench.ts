import { type Bench, type Benchmark, median, ms, range } from "./harness.ts";

const TIMES = 3;
const COLUMNS = range(10).map((n) => `c${n}`);

/** From the start of navigation until the home page is painted, in a project of chains of five interfaces. */
async function opening(bench: Bench, interfaces: number): Promise<number> {
  const project = bench.project();
  const columns = `columns:\n${COLUMNS.map((column) => `  ${column}: BIGINT\n`).join("")}`;
  const mappings = COLUMNS.map((column) => `  ${column}: s.${column} + 1\n`).join("");
  for (const n of range(interfaces)) {
    const isFirst = n % 5 === 0;
    if (isFirst) project.write(`models/files/file_${n}.yaml`, `resource: file_${n}.csv\n${columns}`);
    project.write(`models/dw/table_${n}.yaml`, columns);
    const source = isFirst ? `files.file_${n}` : `dw.table_${n - 1}`;
    project.write(
      `interfaces/load_${n}.yaml`,
      `target: dw.table_${n}\nsources: {s: ${source}}\nmappings:\n${mappings}load: {strategy: replace}\n`,
    );
  }
  const [url, times] = [await bench.serve(project), [] as number[]];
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
