import { binary } from "../support/project.ts";
import { bareDuckDb } from "./bare.ts";
import { type Benchmark, type Figure, ms, range } from "./harness.ts";
import { chosen, figure, type Job, measure, Site } from "./jobs/measure.ts";
import { type Columns, copying, firstLoad, rowsOf, SALES, types, typesInSql } from "./jobs/sales.ts";
import { VERSIONED } from "./jobs/strategies.ts";
import { cost } from "./tools.ts";

const ROUNDS = 3;
const LOOKING = 500_000;
const MEMBERS = 100;

/** `dw.t` has the `price` that a lookup in `dw.known` finds for each row. */
function lookingUp(site: Site, known: Parameters<typeof copying>, rows: Columns, lookup: object): void {
  site.plain(`COPY ${rowsOf(rows, LOOKING)} TO ${site.file("data/rows.parquet")}`);
  copying(...known);
  site.project.write("models/dw/known.yaml", site.project.read("models/dw/t.yaml"));
  site.project.write("interfaces/known.yaml", site.project.read("interfaces/t.yaml").replace("dw.t", "dw.known"));
  site.declare("models/files/rows", { columns: types(rows) });
  site.declare("models/dw/t", { columns: { n: "BIGINT", price: "DECIMAL(9,2)" } });
  site.declare("interfaces/t", {
    target: "dw.t",
    sources: { r: "files.rows" },
    lookups: { k: { datastore: "dw.known", ...lookup } },
    mappings: { n: "r.n", price: "k.price" },
    load: { strategy: "replace" },
  });
  site.cli("run", "known");
}

const found = (site: Site, condition: string): ReturnType<Job> =>
  firstLoad(
    `(SELECT n, price FROM ${site.file("data/rows.parquet")} AS r ASOF LEFT JOIN dw.known AS k ON ${condition})`,
  );

function writeKnown(site: Site, columns: Columns, rows: number): void {
  site.plain(`CREATE TABLE dw.known AS FROM ${rowsOf(columns, rows)}; COPY dw.known TO ${site.file("data/s.parquet")}`);
}

const bands: Job = (site, count) => {
  const known: Columns = { low: ["BIGINT", "n * 10"], high: ["BIGINT", "n * 10 + 10"], price: ["DECIMAL(9,2)", "n"] };
  writeKnown(site, known, count);
  const rows: Columns = { n: ["BIGINT", "n"], amount: ["BIGINT", `hash(n) % ${count * 10}`] };
  lookingUp(site, [site, known, {}], rows, { range: { value: "r.amount", from: "low", to: "high" } });
  return found(site, "amount >= low");
};

const versions: Job = (site, count) => {
  const day = (number: string): Columns[string] => ["TIMESTAMP", `DATE '2020-01-01' + (${number})::INTEGER`];
  const id: Columns[string] = ["BIGINT", `n % ${MEMBERS}`];
  const known: Columns = { id, price: ["DECIMAL(9,2)", "n"], changed: day(`n // ${MEMBERS}`) };
  writeKnown(site, known, count * MEMBERS);
  const target = { columns: { ...types(known), ...VERSIONED } };
  const design = { target, load: { strategy: "dimension", changed_on: "s.changed" } };
  const rows: Columns = { n: ["BIGINT", "n"], id, sold: day(`hash(n) % ${count}`) };
  lookingUp(site, [site, known, design], rows, { match: { id: "r.id" }, at: "r.sold" });
  return found(site, "r.id = k.id AND sold >= changed");
};

const smallFiles: Job = (site, count) => {
  const rows = `SELECT *, id // 1000 AS part FROM ${rowsOf(SALES, count * 1000)}`;
  site.plain(`COPY (${rows}) TO ${site.file("data/parts")} (FORMAT csv, PARTITION_BY part)`);
  copying(site, SALES, { source: { resource: "parts/*/*.csv" } });
  // DuckDB takes far longer to detect each file's format than to read it.
  const options = `columns = ${typesInSql(SALES)}, header = true, auto_detect = false, hive_partitioning = false`;
  return firstLoad(`read_csv(${site.file("data/parts/*/*.csv")}, ${options})`);
};

/** Each with its usual size. */
const JOBS: Record<string, [Job, number]> = {
  bands: [bands, 500],
  "versions of a member": [versions, 100],
  "files of 1,000 rows": [smallFiles, 100],
};

function listingRejects(site: Site, count: number): number {
  site.plain(`COPY ${rowsOf(SALES, count)} TO ${site.file("data/s.parquet")}`);
  const target = { constraints: { never: { check: "id < 0" } } };
  copying(site, SALES, { target, load: { max_rejects: "unlimited", allow_empty: true } });
  site.cli("run");
  return cost(["sh", "-c", 'exec "$0" rejects t --format csv > /dev/null', binary], site.project.dir).peakMb;
}

function nestingNullif(site: Site, levels: number): number {
  site.project.write("data/s.csv", "n\n1\n");
  copying(site, { n: ["INTEGER", "n"] }, {});
  const nested = range(levels).reduce((inner, level) => `nullif(${inner} + 1, ${level})`, "s.n");
  site.project.write("interfaces/t.yaml", site.project.read("interfaces/t.yaml").replace("s.n", nested));
  const { status, stdout, stderr } = site.project.cli("sql", "t");
  if (status !== 0) throw new Error(stderr);
  return stdout.length / 1000;
}

/** What grows besides time: its measure, its unit, its usual size, and the most that it may grow for ten times that. */
const SIZES: Record<string, [(site: Site, size: number) => number, string, number, number]> = {
  "rejects, in memory to list them": [listingRejects, "MB", 50_000, 10],
  "levels of nullif, in SQL": [nestingNullif, "kB", 3, 10],
};

export default (async (bench) => {
  const [duckdb, figures] = [await bareDuckDb(), [] as Figure[]];
  const site = () => new Site(bench, duckdb);
  for (const [name, [job, size]] of chosen(JOBS)) {
    const timesOf = (count: number) => measure(site(), job, count, { rounds: ROUNDS });
    const [usual, larger] = [await timesOf(size), await timesOf(size * 10)];
    const [first = 0, second = 0] = [usual.command, larger.command];
    figures.push(figure(`${size} ${name}, over plain SQL`, usual), figure("ten times as many", larger));
    const detail = `${ms(second)} and ${ms(first)}`;
    figures.push({ what: "the second over the first", value: second / first, reach: 10, unit: "×", detail });
  }
  for (const [name, [of, unit, size, reach]] of chosen(SIZES)) {
    const [usual, larger] = [of(site(), size), of(site(), size * 10)];
    const detail = `${larger.toFixed(0)} ${unit} for ${size * 10}, and ${usual.toFixed(0)} ${unit} for ${size}`;
    figures.push({ what: `ten times the ${name}`, value: larger / usual, reach, unit: "×", detail });
  }
  return figures;
}) satisfies Benchmark;
