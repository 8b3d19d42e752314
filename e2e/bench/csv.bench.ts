import { rmSync } from "node:fs";
import { bareDuckDb } from "./bare.ts";
import { type Benchmark, median, ms, range, timed } from "./harness.ts";
import { text } from "./jobs/measure.ts";
import { each, rowsOf, SALES, types } from "./jobs/sales.ts";

const ROWS = 5_000_000;

export default (async (bench) => {
  const [project, duckdb] = [bench.project(), await bareDuckDb()];
  const columns = `columns: ${JSON.stringify(types(SALES))}\n`;
  const mappings = JSON.stringify(each(SALES, (name) => `s.${name}`));
  project.write("models/files/sales.yaml", columns);
  project.write("models/dw/sales.yaml", columns);
  project.write(
    "interfaces/sales.yaml",
    `target: dw.sales\nsources: {s: files.sales}\nmappings: ${mappings}\nload: {strategy: replace}\n`,
  );
  project.write("data/sales.csv", "");
  const file = text(project.path("data/sales.csv"));
  timed(() => duckdb(":memory:", `COPY ${rowsOf(SALES, ROWS)} TO ${file}`));

  const rounds = range(3).map(() => {
    for (const name of ["bare.duckdb", "warehouse.duckdb"]) rmSync(project.path(name), { force: true });
    const bare = timed(() => duckdb(project.path("bare.duckdb"), `CREATE TABLE sales AS FROM ${file}`));
    return { bare, load: timed(() => project.cli("run")) };
  });
  const [, loaded] = project.query("select count(*) from dw.sales");
  if (Number(loaded) !== ROWS) throw new Error(`${loaded} rows were loaded`);
  const [bare, load] = [median(rounds.map((it) => it.bare)), median(rounds.map((it) => it.load))];
  const detail = `${ms(load)}, bare in ${ms(bare)}`;
  return [{ what: "a clean CSV, over a bare CREATE TABLE AS", value: load / bare, reach: 1.5, unit: "×", detail }];
}) satisfies Benchmark;
