import { bareDuckDb } from "./bare.ts";
import type { Benchmark, Figure } from "./harness.ts";
import { COMMANDS } from "./jobs/commands.ts";
import { chosen, figure, type Job, measure, Site } from "./jobs/measure.ts";
import { SOURCES } from "./jobs/sources.ts";
import { STRATEGIES } from "./jobs/strategies.ts";

const SMALL = 1_000;
const LARGE = Number(process.env.ROWS ?? 200_000);

export default (async (bench) => {
  const [duckdb, figures] = [await bareDuckDb(), [] as Figure[]];
  for (const [name, job] of chosen<Job>({ ...STRATEGIES, ...SOURCES, ...COMMANDS })) {
    // Nobody keeps that many rows in a workbook.
    for (const rows of [SMALL, name.includes("Excel") ? LARGE / 5 : LARGE]) {
      const times = await measure(new Site(bench, duckdb), job, rows, { rounds: 1, withServer: true });
      figures.push(figure(`${name}, ${rows.toLocaleString("en")} rows`, times));
    }
  }
  return figures;
}) satisfies Benchmark;
