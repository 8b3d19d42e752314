import { runSql, startDatabase } from "../../scripts/databases.ts";
import { bareDuckDb } from "./bare.ts";
import { type Benchmark, median, ms, range, timed } from "./harness.ts";

const ROWS = Number(process.env.ROWS ?? 5_000_000);
const CUSTOMERS = Math.ceil(ROWS / 20);
/** Three years of sales. */
const DAY = Math.ceil(ROWS / 1095);

const sales = (from: number, to: number) => `SELECT n AS id, (hash(n) % ${CUSTOMERS})::INTEGER AS customer_id,
  TIMESTAMP '2020-01-01' + to_seconds(n * 7) AS sold_at, 'item ' || hash(n + 1) % 977 AS product, (n % 9 + 1)::INTEGER AS quantity,
  (hash(n + 2) % 100000 / 100)::DECIMAL(9,2) AS price FROM range(${from}, ${to}) AS r(n)`;

const FILL = `CREATE SCHEMA dw; CREATE TABLE dw.sales AS ${sales(0, ROWS)};
CREATE TABLE dw.customer AS SELECT n::INTEGER AS id, 'customer ' || n AS name, 'town ' || hash(n) % 500 AS town FROM range(${CUSTOMERS}) AS r(n)`;

/** New sales, a fifth as many that are corrected, and customers who move or leave. */
const day = (number: number) => `INSERT INTO dw.sales ${sales(ROWS + number * DAY, ROWS + (number + 1) * DAY)};
UPDATE dw.sales SET quantity = quantity + 1 WHERE id % 5475 = ${number};
UPDATE dw.customer SET town = 'elsewhere' WHERE id % 500 = ${number};
DELETE FROM dw.customer WHERE id % 5000 = ${100 + number}`;

const KEY = "constraints: {pk: {primary_key: [id]}}\n";
const SALES = "id: BIGINT, customer_id: INTEGER, sold_at: TIMESTAMP, product: VARCHAR, quantity: INTEGER";

export default (async (bench) => {
  const [project, duckdb, database] = [bench.project(), await bareDuckDb(), await startDatabase("postgres")];
  try {
    runSql(database, "postgres", "GRANT CREATE ON DATABASE postgres TO tester");
    Object.assign(process.env, { APP_URL: `${database.url}/postgres`, STARWRIGHT_EXTENSIONS: database.extensions });
    project.write("models/app.yaml", "postgres: {url_from: APP_URL, schema: app}\n");
    project.write("models/dw/sales.yaml", `columns: {${SALES}, price: "DECIMAL(9,2)"}\n${KEY}`);
    project.write("models/dw/customer.yaml", `columns: {id: INTEGER, name: VARCHAR, town: VARCHAR}\n${KEY}`);
    const change = (sql: string) => timed(() => duckdb(project.path("warehouse.duckdb"), sql));
    const deliver = (): number => timed(() => project.cli("export", "dw", "--to", "app"));
    change(FILL);

    const fulls = range(3).map(() => {
      runSql(database, "postgres", "DROP SCHEMA IF EXISTS app CASCADE");
      return deliver();
    });
    const afterDay = (number: number, more = ""): number => {
      change(day(number) + more);
      return deliver();
    };
    const days = range(5).map((number) => afterDay(number));
    const withDeletes = range(3).map((n) => afterDay(5 + n, `; DELETE FROM dw.sales WHERE id % 50000 = ${100 + n}`));

    const total = "count(*) || ' ' || sum(quantity)";
    const [, own] = project.query(`select ${total} from dw.sales`);
    const delivered = runSql(database, "postgres", `SELECT ${total} FROM app.sales`);
    if (own !== delivered) throw new Error(`PostgreSQL has ${delivered}, and the warehouse ${own}`);
    const full = median(fulls);
    const figure = (what: string, time: number) =>
      ({ what, value: time / full, unit: "×", detail: `${ms(time)}, a full one in ${ms(full)}` }) as const;
    return [
      { ...figure("a day's delivery, over a full one", median(days)), reach: 0.2 },
      figure("the same, with deletions from the fact", median(withDeletes)),
    ];
  } finally {
    await database.stop();
  }
}) satisfies Benchmark;
