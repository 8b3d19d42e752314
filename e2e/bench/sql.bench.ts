import { copyFileSync } from "node:fs";
import { bareDuckDb } from "./bare.ts";
import { type Benchmark, median, ms, range, timed } from "./harness.ts";

const LINES = 10_000_000;
const ROUNDS = 5;

const TABLES = `CREATE SCHEMA dw;
CREATE TABLE dw.orders AS
  SELECT CAST(i AS INTEGER) AS id, CAST(hash(i) % 100000 AS INTEGER) AS customer, DATE '2020-01-01' + CAST(i % 1500 AS INTEGER) AS day
  FROM range(${LINES / 4}) t(i);
CREATE TABLE dw.lines AS
  SELECT CAST(i AS INTEGER) AS id, CAST(i // 4 AS INTEGER) AS order_id, CAST(hash(i) % 100000 * 0.01 AS DECIMAL(9,2)) AS amount
  FROM range(${LINES}) t(i)`;

/** DuckDB reads stored numbers of over 18 digits ten times as slowly as others, so a step must not read its rows back. */
const TOTALS = ["DECIMAL(18,2)", "DECIMAL(38,2)"];

const query = (type: string): string =>
  `WITH sold AS (SELECT l.id, o.customer, o.day, l.amount FROM dw.lines l JOIN dw.orders o ON o.id = l.order_id)
SELECT *, CAST(sum(amount) OVER (PARTITION BY customer ORDER BY day, id) AS ${type}) AS so_far FROM sold`;

const SUMS = "select count(*), sum(amount), sum(so_far) from dw.sold";

/** A step's first load, and the same query as `CREATE TABLE AS` on a copy of the same file. */
export default (async (bench) => {
  const [bare, project] = [await bareDuckDb(), bench.project()];
  const [start, warehouse] = [project.path("start.duckdb"), project.path("warehouse.duckdb")];
  timed(() => bare(start, TABLES));
  project.write("models/dw/orders.yaml", "columns: {id: INTEGER, customer: INTEGER, day: DATE}\n");
  project.write("models/dw/lines.yaml", 'columns: {id: INTEGER, order_id: INTEGER, amount: "DECIMAL(9,2)"}\n');
  const round = (load: () => ReturnType<typeof bare>) => {
    copyFileSync(start, warehouse);
    return { time: timed(load), sums: project.query(SUMS).join() };
  };
  return TOTALS.map((type) => {
    const columns = `id: INTEGER, customer: INTEGER, day: DATE, amount: "DECIMAL(9,2)", so_far: "${type}"`;
    project.write("models/dw/sold.yaml", `columns: {${columns}}\n`);
    const sql = JSON.stringify(query(type));
    project.write("interfaces/sold.yaml", `target: dw.sold\nsql: ${sql}\nload: {strategy: replace}\n`);
    const rounds = range(ROUNDS).map(() => {
      const [own, plain] = [
        round(() => project.cli("run")),
        round(() => bare(warehouse, `CREATE TABLE dw.sold AS ${query(type)}`)),
      ];
      if (own.sums !== plain.sums) throw new Error(`the step gives ${own.sums}, and the query ${plain.sums}`);
      return { own: own.time, plain: plain.time };
    });
    const [own, plain] = [median(rounds.map((it) => it.own)), median(rounds.map((it) => it.plain))];
    const what = `a step over CREATE TABLE AS, with ${type}`;
    return { what, value: own / plain, reach: 1.25, unit: "×", detail: `${ms(own)} and ${ms(plain)}` };
  });
}) satisfies Benchmark;
