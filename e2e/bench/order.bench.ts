// Why `_changed_on` is a column of its table: the same merge in bare SQL, with it in each row and in a table beside.
import { rmSync, statSync } from "node:fs";
import { bareDuckDb } from "./bare.ts";
import { type Benchmark, median, ms, range, timed } from "./harness.ts";

const ROWS = 6_000_000;

const rows = (numbers: string, day: number) => `CREATE TEMP TABLE work AS
  SELECT n // 4 AS id, n % 4 AS line, hash(n, 1) % 150000 AS customer, hash(n, 2) % 200000 AS product,
    (hash(n, ${day}) % 100000 / 100)::DECIMAL(12,2) AS amount,
    TIMESTAMP '2020-01-01' + to_days(${day} * 1000) + to_seconds(n * 7) AS _changed_on
  FROM ${numbers} AS numbers(n)`;

/** A two-hundredth of the rows change, and a hundredth are new. */
const CHANGED = `(FROM range(0, ${ROWS}, 200) UNION ALL FROM range(${ROWS}, ${ROWS * 1.01}))`;

const LOADS = {
  within: [
    // Only the rows of one table can go into it directly.
    rows(`range(${ROWS})`, 0).replace("TEMP TABLE work", "TABLE fact"),
    `${rows(CHANGED, 1)}; BEGIN;
     CREATE TEMP TABLE changes AS SELECT new.*, old.rowid AS place FROM work AS new LEFT JOIN fact AS old USING (id, line)
       WHERE (new._changed_on < old._changed_on) IS NOT TRUE AND new.amount IS DISTINCT FROM old.amount;
     DELETE FROM fact WHERE rowid IN (SELECT place FROM changes);
     INSERT INTO fact SELECT * EXCLUDE (place) FROM changes; COMMIT`,
  ],
  beside: [
    `${rows(`range(${ROWS})`, 0)}; BEGIN;
     CREATE TABLE fact AS SELECT * EXCLUDE (_changed_on) FROM work;
     CREATE TABLE times AS SELECT id, line, _changed_on FROM work; COMMIT`,
    `${rows(CHANGED, 1)}; BEGIN;
     CREATE TEMP TABLE changes AS SELECT new.*, old.rowid AS place, times.rowid AS time_place
       FROM work AS new LEFT JOIN fact AS old USING (id, line) LEFT JOIN times USING (id, line)
       WHERE (new._changed_on < times._changed_on) IS NOT TRUE AND new.amount IS DISTINCT FROM old.amount;
     DELETE FROM fact WHERE rowid IN (SELECT place FROM changes);
     DELETE FROM times WHERE rowid IN (SELECT time_place FROM changes);
     INSERT INTO fact SELECT * EXCLUDE (_changed_on, place, time_place) FROM changes;
     INSERT INTO times SELECT id, line, _changed_on FROM changes; COMMIT`,
  ],
};

export default (async (bench) => {
  const [file, duckdb] = [bench.project().path("bare.duckdb"), await bareDuckDb()];
  const measure = (loads: string[]) => {
    rmSync(file, { force: true });
    return [...loads.map((sql) => timed(() => duckdb(file, sql))), statSync(file).size];
  };
  const rounds = range(5).map(() => ({ within: measure(LOADS.within), beside: measure(LOADS.beside) }));
  return ["a first load", "a later merge", "the file"].map((what, index) => {
    const of = (way: "within" | "beside") => median(rounds.map((round) => round[way][index] ?? Number.NaN));
    const shown = index < 2 ? ms : (bytes: number) => `${Math.round(bytes / 1e6)} MB`;
    const detail = `${shown(of("within"))} within, ${shown(of("beside"))} beside`;
    return {
      what: `${what} with _changed_on in each row, over beside`,
      value: of("within") / of("beside"),
      unit: "×",
      detail,
    };
  });
}) satisfies Benchmark;
