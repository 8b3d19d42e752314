// The rows that most jobs load, and an interface that copies them.
import type { Site, Task } from "./measure.ts";

/** Each column's type, and its value in row `n`. */
export type Columns = Record<string, [type: string, value: string]>;

export const SALES: Columns = {
  id: ["BIGINT", "n"],
  customer_id: ["INTEGER", "hash(n) % 50000"],
  due: ["DATE", "DATE '2020-01-01' + (n % 1500)::INTEGER"],
  sold_at: ["TIMESTAMP", "TIMESTAMP '2020-01-01' + to_seconds(n * 7)"],
  product: ["VARCHAR", "'item ' || hash(n, 1) % 977 || if(n % 10 = 0, ', boxed', '')"],
  quantity: ["INTEGER", "hash(n, 2) % 9 + 1"],
  price: ["DECIMAL(9,2)", "hash(n, 3) % 100000 / 100"],
};

export const KEY = { constraints: { pk: { primary_key: ["id"] } } };
export const RUN: Pick<Task, "command" | "request"> = { command: ["run", "t"], request: ["runs", { select: ["t"] }] };

export function each<T>(columns: Columns, item: (name: string, type: string) => T): Record<string, T> {
  return Object.fromEntries(Object.entries(columns).map(([name, [type]]) => [name, item(name, type)]));
}

export const types = (columns: Columns): Record<string, string> => each(columns, (_, type) => type);

/** For DuckDB's readers. */
export const typesInSql = (columns: Columns): string =>
  `{${Object.values(each(columns, (name, type) => `${name}: '${type}'`))}}`;

export function rowsOf(columns: Columns, count: number, first = 0): string {
  const items = Object.entries(columns).map(([name, [type, value]]) => `CAST(${value} AS ${type}) AS ${name}`);
  return `(SELECT ${items} FROM range(${first}, ${first + count}) AS numbers(n))`;
}

type Design = { source?: object; target?: object; load?: object; model?: string };

/** The datastore `s`, and the interface `t` that copies it to `dw.t`. */
export function copying(site: Site, columns: Columns, { source, target, load, model = "files" }: Design): void {
  site.declare(`models/${model}/s`, { columns: types(columns), ...source });
  site.declare("models/dw/t", { columns: types(columns), ...target });
  site.declare("interfaces/t", {
    target: "dw.t",
    sources: { s: `${model}.s` },
    mappings: each(columns, (name) => `s.${name}`),
    load: { strategy: "replace", ...load },
  });
}

export const firstLoad = (from: string): Task => ({
  ...RUN,
  sql: `CREATE TABLE dw.t AS FROM ${from}`,
  compared: "FROM dw.t",
});

/** Updates the rows that differ, and inserts the new ones. */
export function merging(columns: Columns, from: string): string {
  const values = (row: string) => `(${Object.keys(columns).map((name) => `${row}.${name}`)})`;
  return `MERGE INTO dw.t AS old USING (FROM ${from}) AS new ON old.id = new.id
    WHEN MATCHED AND ${values("old")} IS DISTINCT FROM ${values("new")} THEN UPDATE WHEN NOT MATCHED THEN INSERT`;
}
