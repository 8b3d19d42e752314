import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { COLUMNS, chains, startsChain } from "./chains.ts";
import { type Bench, type Benchmark, median, ms, range, timed } from "./harness.ts";
import { cost, tool } from "./tools.ts";

const TIMES = 3;

function checking(bench: Bench, interfaces: number): number {
  const project = chains(bench, interfaces);
  return median(range(TIMES).map(() => timed(() => project.cli("check"))));
}

/** The same chains as models. Gives the time without dbt's cache, and with it. */
async function parsing(bench: Bench, models: number): Promise<[number, number]> {
  const [dbt, folder] = [await tool("dbt"), bench.folder()];
  for (const file of ["dbt_project.yml", "profiles.yml"])
    cpSync(join(import.meta.dirname, "peers/dbt", file), join(folder, file));
  mkdirSync(join(folder, "models"));
  for (const n of range(models)) {
    const from = startsChain(n) ? `'data/file_${n}.csv'` : `{{ ref('table_${n - 1}') }}`;
    const items = COLUMNS.map((column) => `${column} + ${n} as ${column}`);
    writeFileSync(join(folder, `models/table_${n}.sql`), `select ${items.join(", ")} from ${from}\n`);
  }
  const parse = (...args: string[]) => median(range(TIMES).map(() => cost([dbt, "parse", ...args], folder).ms));
  return [parse("--no-partial-parse"), parse()];
}

export default (async (bench) => {
  const [few, many, [cold, warm]] = [checking(bench, 100), checking(bench, 1000), await parsing(bench, 1000)];
  const [scaling, peer] = [
    `1,000 in ${ms(many)}, 100 in ${ms(few)}`,
    `dbt in ${ms(warm)}, or ${ms(cold)} without its cache`,
  ];
  return [
    { what: "checking 1,000 interfaces, over 100", value: many / few, reach: 12, unit: "×", detail: scaling },
    { what: "the same, over dbt parsing 1,000 models", value: many / warm, reach: 1, unit: "×", detail: peer },
  ];
}) satisfies Benchmark;
