// Imported on demand by app/src/preview/duckdb.rs.
import { AsyncDuckDB, type AsyncDuckDBConnection, VoidLogger } from "@duckdb/duckdb-wasm";

/** How long the worker computes before it looks for a request to cancel. */
const SLICE_MS = 10;

export const workerUrl = new URL("duckdb-worker.js", import.meta.url).href;

export async function start(worker: Worker): Promise<AsyncDuckDBConnection> {
  const database = new AsyncDuckDB(new VoidLogger(), worker);
  await database.instantiate(new URL("duckdb.wasm", import.meta.url).href);
  await database.open({ query: { queryPollingInterval: SLICE_MS } });
  return database.connect();
}

type Batch = Awaited<ReturnType<AsyncDuckDBConnection["query"]>>["batches"][number];

/** It reads columns by position, since two may share a name. */
function rowsOf(batch: Batch): unknown[][] {
  const columns = batch.schema.fields.map((_, index) => [...(batch.getChildAt(index) ?? [])]);
  return Array.from({ length: batch.numRows }, (_, row) => columns.map((column) => column[row]?.toString()));
}

/** This can be cancelled, which costs two more trips to the worker. */
export async function textRows(connection: AsyncDuckDBConnection, sql: string): Promise<unknown[][]> {
  const rows: unknown[][] = [];
  for await (const batch of await connection.send(sql)) rows.push(...rowsOf(batch));
  return rows;
}

/** For a query that reads no table, and so has no moment at which it could be cancelled. */
export async function textRowsAtOnce(connection: AsyncDuckDBConnection, sql: string): Promise<unknown[][]> {
  return (await connection.query(sql)).batches.flatMap(rowsOf);
}
