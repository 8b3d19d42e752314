import { bareDuckDb } from "./bare.ts";
import { type Benchmark, type Figure, range } from "./harness.ts";
import { chosen, figure, type Job, measure, Site } from "./jobs/measure.ts";
import { type Columns, copying, KEY, merging, RUN, rowsOf, SALES, typesInSql } from "./jobs/sales.ts";
import { SOURCES } from "./jobs/sources.ts";

const ROUNDS = 9;
const DAYS = 365;

const KINDS = [
  ["INTEGER", "hash(n, @) % 100000"],
  ["DECIMAL(9,2)", "hash(n, @) % 100000 / 100"],
  ["VARCHAR", "'v' || hash(n, @) % 977"],
] as const;

/** A hundredth of the rows have another value in one column. */
const wideMerge: Job = (site, rows) => {
  const columns: Columns = { id: ["BIGINT", "n"] };
  for (const at of range(299)) {
    const [type, value] = KINDS[at % KINDS.length] ?? KINDS[0];
    columns[`c${at}`] = [type, value.replace("@", `${at}`)];
  }
  const file = site.file("data/s.csv");
  site.plain(`CREATE TABLE dw.t AS FROM ${rowsOf(columns, rows)}; COPY dw.t TO ${file}`);
  copying(site, columns, { target: KEY, load: { strategy: "merge" } });
  site.cli("run");
  site.plain(`COPY (SELECT * REPLACE (c0 + (id % 100 = 0)::INTEGER AS c0) FROM dw.t) TO ${file}`);
  const sql = merging(columns, `read_csv(${file}, columns = ${typesInSql(columns)})`);
  return { ...RUN, sql, compared: "FROM dw.t" };
};

/** Plain SQL is told which file is new. */
const newDay: Job = (site, rows) => {
  const file = (day: number) => site.file(`data/s_${`${day}`.padStart(3, "0")}.csv`);
  const write = (day: number) => `COPY ${rowsOf(SALES, rows, day * rows)} TO ${file(day)};`;
  const earlier = range(DAYS - 1);
  for (const part of range(4)) site.plain(earlier.flatMap((day) => (day % 4 === part ? write(day) : [])).join(""));
  site.plain(`CREATE TABLE dw.t AS FROM ${rowsOf(SALES, rows * earlier.length)}`);
  copying(site, SALES, { source: { resource: "s_*.csv", inbox: true }, target: KEY, load: { strategy: "merge" } });
  site.cli("run");
  site.plain(write(DAYS - 1));
  return { ...RUN, sql: merging(SALES, file(DAYS - 1)), compared: "FROM dw.t" };
};

const JOBS: Record<string, [Job, rows: number, reach: number]> = {
  "JSON Lines": [SOURCES["JSON Lines"], 2_000_000, 1.5],
  "CSV with line breaks": [SOURCES["CSV with line breaks"], 2_000_000, 1.5],
  "gzipped CSV": [SOURCES["gzipped CSV"], 2_000_000, 1.5],
  "a merge of 300 columns": [wideMerge, 100_000, 1.5],
  "one new file among 365": [newDay, 5_000, 3],
};

export default (async (bench) => {
  const [duckdb, figures] = [await bareDuckDb(), [] as Figure[]];
  for (const [name, [job, rows, reach]] of chosen(JOBS)) {
    const times = await measure(new Site(bench, duckdb), job, rows, { rounds: ROUNDS });
    figures.push({ ...figure(`${name}, over plain SQL`, times), reach });
  }
  return figures;
}) satisfies Benchmark;
