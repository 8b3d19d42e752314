import type { Benchmark } from "./harness.ts";

const LAZY = /\/assets\/(duckdb|editor|split_later)/;

export default (async (bench) => {
  const url = await bench.serve(bench.project({ example: true }));
  const page = await bench.page();
  // These never get an answer, so a paint that waited for them would never come.
  await page.route(LAZY, () => {});
  await page.goto(`${url}/interfaces/fact_sales`);
  await page.locator("[data-target-column]").first().waitFor();
  const files = await page.evaluate(async () => {
    await document.fonts.ready;
    const entries = ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type));
    return (entries as PerformanceResourceTiming[]).map(({ name, transferSize }) => ({ name, bytes: transferSize }));
  });
  const needed = files.filter(({ name }) => !name.endsWith("/api/samples")).toSorted((a, b) => b.bytes - a.bytes);
  const largest = needed
    .slice(0, 3)
    .map(({ name, bytes }) => `${name.split("/").at(-1)} ${Math.round(bytes / 1e3)} kB`);
  const value = needed.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6;
  return [{ what: "transferred for the first paint", value, reach: 1.5, unit: "MB", detail: largest.join(", ") }];
}) satisfies Benchmark;
