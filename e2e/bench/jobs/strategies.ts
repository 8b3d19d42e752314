// A load with each strategy, from Parquet so that reading counts for little.
import type { Job, Site, Task } from "./measure.ts";
import { type Columns, copying, firstLoad, KEY, merging, RUN, rowsOf, SALES, types } from "./sales.ts";
import { storeSales } from "./sources.ts";

const FILE = "data/s.parquet";
const LATER = "sold_at + INTERVAL 2 YEARS AS sold_at";
const ALL = `SELECT ${Object.keys(SALES)} FROM dw.t`;

const write = (site: Site, rows: string): number => site.plain(`COPY (FROM ${rows}) TO ${site.file(FILE)}`);

/** A hundredth of the rows have changed, and a hundredth are new. */
const nextDay = (rows: number): string => `(
  FROM ${rowsOf(SALES, rows)} WHERE id % 100 > 0 UNION ALL
  SELECT * REPLACE ((price + 1)::DECIMAL(9,2) AS price, ${LATER}) FROM ${rowsOf(SALES, rows * 1.01)}
  WHERE id % 100 = 0 OR id >= ${rows})`;

/** Loads the first day on both sides, and leaves the next in the file. */
function secondDay(site: Site, rows: number, design: Parameters<typeof copying>[2], next = nextDay(rows)): void {
  write(site, rowsOf(SALES, rows));
  copying(site, SALES, design);
  site.cli("run");
  site.plain(firstLoad(site.file(FILE)).sql);
  write(site, next);
}

const replace: Job = (site, rows) => {
  secondDay(site, rows, {});
  return { ...RUN, sql: `CREATE OR REPLACE TABLE dw.t AS FROM ${site.file(FILE)}`, compared: ALL };
};

const appending =
  (target: object): Job =>
  (site, rows) => {
    const load = { strategy: "append", changed_on: "s.sold_at" };
    secondDay(site, rows, { target, load }, rowsOf(SALES, rows * 1.01));
    const sql = `INSERT INTO dw.t FROM ${site.file(FILE)} WHERE sold_at > (SELECT max(sold_at) FROM dw.t)`;
    return { ...RUN, sql, compared: ALL };
  };

export function merge(site: Site, rows: number): Task {
  secondDay(site, rows, { target: KEY, load: { strategy: "merge" } });
  return { ...RUN, sql: merging(SALES, site.file(FILE)), compared: ALL };
}

const changeFeed: Job = (site, rows) => {
  const load = { strategy: "merge", changed_on: "s.sold_at", delete_when: "s.quantity = 0" };
  const changes = `(SELECT * REPLACE (if(id % 500 = 0, 0, quantity) AS quantity) FROM ${nextDay(rows)}
    WHERE id % 100 = 0 OR id >= ${rows})`;
  secondDay(site, rows, { target: KEY, load }, changes);
  const latest = `FROM ${site.file(FILE)} QUALIFY row_number() OVER (PARTITION BY id ORDER BY sold_at DESC) = 1`;
  const sql = `MERGE INTO dw.t AS old USING (${latest}) AS new ON old.id = new.id
    WHEN MATCHED AND new.quantity = 0 THEN DELETE WHEN MATCHED AND new.sold_at >= old.sold_at THEN UPDATE
    WHEN NOT MATCHED AND new.quantity > 0 THEN INSERT`;
  return { ...RUN, sql, compared: ALL };
};

export const VERSIONED = {
  key: { type: "BIGINT", role: "surrogate_key" },
  id: { type: "BIGINT", role: "natural_key" },
  price: { type: "DECIMAL(9,2)", on_change: "add_row" },
  since: { type: "TIMESTAMP", role: "valid_from" },
  until: { type: "TIMESTAMP", role: "valid_to" },
  is_current: { type: "BOOLEAN", role: "current" },
};

const dimension: Job = (site, rows) => {
  const load = { strategy: "dimension", changed_on: "s.sold_at" };
  secondDay(site, rows, { target: { columns: { ...types(SALES), ...VERSIONED } }, load });
  site.plain(`CREATE OR REPLACE TABLE dw.t AS
    SELECT id + 1 AS key, *, sold_at AS since, NULL::TIMESTAMP AS until, true AS is_current FROM dw.t`);
  const sql = `BEGIN; CREATE TEMP TABLE changed AS SELECT new.* FROM ${site.file(FILE)} AS new
      LEFT JOIN dw.t AS old ON old.id = new.id AND old.is_current
      WHERE new.sold_at > (SELECT max(since) FROM dw.t) AND old.price IS DISTINCT FROM new.price;
    UPDATE dw.t AS old SET until = new.sold_at, is_current = false FROM changed AS new
      WHERE old.id = new.id AND old.is_current;
    INSERT INTO dw.t SELECT (SELECT max(key) FROM dw.t) + row_number() OVER (), *, sold_at, NULL, true FROM changed;
    COMMIT`;
  return { ...RUN, sql, compared: "SELECT id, price, is_current FROM dw.t WHERE key > 0" };
};

const hierarchy: Job = (site, rows) => {
  const tree: Columns = { member: ["VARCHAR", "'m' || n"], parent: ["VARCHAR", "if(n > 0, 'm' || n // 10, NULL)"] };
  write(site, rowsOf(tree, rows));
  const columns = {
    member: { type: "VARCHAR", role: "natural_key" },
    parent: { type: "VARCHAR", role: "parent" },
    depth: { type: "INTEGER", role: "level" },
    path: { type: "VARCHAR", role: "path" },
    leaf: { type: "BOOLEAN", role: "leaf" },
  };
  copying(site, tree, { target: { columns }, load: { strategy: "hierarchy" } });
  const sql = `CREATE TEMP TABLE s AS FROM ${site.file(FILE)};
    CREATE TEMP TABLE tree AS WITH RECURSIVE walk AS (
      SELECT *, [member] AS line FROM s WHERE parent IS NULL UNION ALL
      SELECT s.*, list_append(line, s.member) FROM s JOIN walk ON s.parent = walk.member) FROM walk;
    CREATE TABLE dw.t AS SELECT member, parent, len(line) AS depth, array_to_string(line, '/') AS path,
      NOT EXISTS (FROM s WHERE s.parent = tree.member) AS leaf FROM tree;
    CREATE TABLE dw.t_closure AS SELECT unnest(line) AS ancestor, member AS descendant,
      unnest(range(len(line) - 1, -1, -1)) AS distance, 1 AS weight FROM tree`;
  return { ...RUN, sql, compared: "SELECT member, parent, leaf FROM dw.t WHERE member LIKE 'm%'" };
};

/** Twelve months of a twelfth as many keys, each of which changes once a month. */
const snapshot: Job = (site, rows) => {
  const keys = Math.round(rows / 12);
  const balances: Columns = {
    id: ["BIGINT", `n % ${keys}`],
    amount: ["DECIMAL(9,2)", "hash(n) % 100000 / 100"],
    changed: ["DATE", `DATE '2020-01-01' + to_months((n // ${keys})::INTEGER) + to_days((n % 28)::INTEGER)`],
  };
  write(site, rowsOf(balances, keys * 12));
  site.declare("models/files/s", { columns: types(balances) });
  const [starts, id] = [
    { type: "DATE", role: "period" },
    { type: "BIGINT", role: "natural_key" },
  ];
  site.declare("models/dw/t", { columns: { starts, id, amount: "DECIMAL(9,2)" } });
  site.declare("interfaces/t", {
    target: "dw.t",
    sources: { s: "files.s" },
    mappings: { id: "s.id", amount: "s.amount" },
    load: { strategy: "snapshot", changed_on: "s.changed", grain: "month", from: "2020-01-01" },
  });
  const sql = `CREATE TABLE dw.t AS SELECT starts::DATE AS starts, id, amount
    FROM (FROM (SELECT DISTINCT id FROM ${site.file(FILE)}), range(DATE '2020-01-01', DATE '2021-01-01', INTERVAL 1 MONTH) AS months(starts)) AS wanted
    ASOF JOIN (SELECT id AS own, amount, changed FROM ${site.file(FILE)}) ON own = id AND starts + INTERVAL 1 MONTH > changed`;
  const compared = "SELECT starts, id, amount FROM dw.t WHERE starts < '2021-01-01'";
  return { command: ["run", "--as-of", "2020-12-31T23:00:00"], sql, compared };
};

const aggregate: Job = (site, rows) => {
  storeSales(site, rows);
  const columns = { starts: { type: "DATE", role: "period" }, customer_id: "INTEGER", amount: "DECIMAL(18,2)" };
  site.declare("models/dw/t", { columns });
  site.declare("interfaces/t", {
    target: "dw.t",
    sources: { s: "dw.sale" },
    mappings: { customer_id: "s.customer_id", amount: "sum(s.price)" },
    load: { strategy: "aggregate", date: "s.due", grain: "month" },
  });
  return firstLoad(`(SELECT date_trunc('month', due)::DATE AS starts, customer_id, sum(price)::DECIMAL(18,2) AS amount
    FROM dw.sale GROUP BY ALL)`);
};

export const STRATEGIES = {
  replace,
  append: appending(KEY),
  "append without a key": appending({}),
  merge,
  "a change feed": changeFeed,
  dimension,
  hierarchy,
  snapshot,
  aggregate,
} satisfies Record<string, Job>;
