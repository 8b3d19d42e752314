import { rmSync } from "node:fs";
import { bareDuckDb } from "./bare.ts";
import { type Benchmark, median, ms, range, timed } from "./harness.ts";

const ROWS = 5_000_000;

const COLUMNS = {
  id: ["BIGINT", "n"],
  customer_id: ["INTEGER", "hash(n) % 50000"],
  due: ["DATE", "DATE '2020-01-01' + (n % 1500)::INTEGER"],
  sold_at: ["TIMESTAMP", "TIMESTAMP '2020-01-01' + to_seconds(n * 7)"],
  product: ["VARCHAR", "'item ' || hash(n, 1) % 977 || if(n % 10 = 0, ', boxed', '')"],
  quantity: ["INTEGER", "hash(n, 2) % 9 + 1"],
  price: ["DECIMAL(9,2)", "(hash(n, 3) % 100000 / 100)::DECIMAL(9,2)"],
};

const each = (item: (name: string, column: string[]) => string) =>
  Object.entries(COLUMNS)
    .map(([name, column]) => item(name, column))
    .join(", ");

export default (async (bench) => {
  const [project, duckdb] = [bench.project(), await bareDuckDb()];
  const columns = `columns: {${each((name, [type]) => `${name}: "${type}"`)}}\n`;
  project.write("models/files/sales.yaml", columns);
  project.write("models/dw/sales.yaml", columns);
  project.write(
    "interfaces/sales.yaml",
    `target: dw.sales\nsources: {s: files.sales}\nmappings: {${each((name) => `${name}: s.${name}`)}}\nload: {strategy: replace}\n`,
  );
  project.write("data/sales.csv", "");
  const file = `'${project.path("data/sales.csv").replaceAll("'", "''")}'`;
  const rows = `SELECT ${each((name, [, value]) => `${value} AS ${name}`)} FROM range(${ROWS}) AS numbers(n)`;
  timed(() => duckdb(":memory:", `COPY (${rows}) TO ${file}`));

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
