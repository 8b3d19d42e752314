import { rmSync } from "node:fs";
import { join } from "node:path";
import { runSql, startDatabase } from "../../scripts/databases.ts";
import { bareDuckDb } from "./bare.ts";
import { type Benchmark, median, ms, range, timed } from "./harness.ts";

const ROWS = 1_000_000;

const SCRIPT = `CREATE TABLE sales (id bigint PRIMARY KEY, customer_id int NOT NULL, due date, sold_at timestamp NOT NULL,
  product varchar(40), quantity int, price numeric(9,2));
INSERT INTO sales SELECT n, abs(hashint4(n)) % 50000, date '2020-01-01' + n % 1500, timestamp '2020-01-01' + n * interval '7 s',
  'item ' || abs(hashint4(n + 1)) % 977, n % 9 + 1, abs(hashint4(n + 2)) % 100000 / 100.0 FROM generate_series(1, ${ROWS}) AS n;
VACUUM ANALYZE sales;`;

const COLUMNS = {
  id: "BIGINT",
  customer_id: "INTEGER",
  due: "DATE",
  sold_at: "TIMESTAMP",
  product: "VARCHAR",
  quantity: "INTEGER",
  price: "DECIMAL(9,2)",
};

export default (async (bench) => {
  const [project, duckdb, database] = [bench.project(), await bareDuckDb(), await startDatabase("postgres")];
  try {
    runSql(database, "postgres", SCRIPT);
    const url = `${database.url}/postgres`;
    Object.assign(process.env, { SHOP_URL: url, STARWRIGHT_EXTENSIONS: database.extensions });
    project.write("models/shop.yaml", "postgres: {url_from: SHOP_URL}\n");
    timed(() => project.cli("reverse", "shop"));
    const mappings = Object.fromEntries(Object.keys(COLUMNS).map((name) => [name, `s.${name}`]));
    project.write("models/dw/sales.yaml", `columns: ${JSON.stringify(COLUMNS)}\n`);
    project.write(
      "interfaces/sales.yaml",
      `target: dw.sales\nsources: {s: shop.sales}\nmappings: ${JSON.stringify(mappings)}\nload: {strategy: replace}\n`,
    );
    const text = (value: string) => `'${value.replaceAll("'", "''")}'`;
    const sql = `LOAD ${text(join(database.extensions, "postgres_scanner.duckdb_extension"))};
      ATTACH ${text(url)} AS shop (TYPE postgres, READ_ONLY); CREATE TABLE sales AS FROM shop.sales`;

    const rounds = range(5).map(() => {
      for (const name of ["bare.duckdb", "warehouse.duckdb"]) rmSync(project.path(name), { force: true });
      return { bare: timed(() => duckdb(project.path("bare.duckdb"), sql)), load: timed(() => project.cli("run")) };
    });
    const [, loaded] = project.query("select count(*) from dw.sales");
    if (Number(loaded) !== ROWS) throw new Error(`${loaded} rows were loaded`);
    const [bare, load] = [median(rounds.map((it) => it.bare)), median(rounds.map((it) => it.load))];
    const detail = `${ms(load)}, bare in ${ms(bare)}`;
    return [{ what: "PostgreSQL, over a bare CREATE TABLE AS", value: load / bare, reach: 1.5, unit: "×", detail }];
  } finally {
    await database.stop();
  }
}) satisfies Benchmark;
