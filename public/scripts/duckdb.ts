// Imported on demand by app/src/preview/duckdb.rs.
import { AsyncDuckDB, type AsyncDuckDBConnection, VoidLogger } from "@duckdb/duckdb-wasm";

/** How long the worker computes before it looks for a request to cancel. */
const SLICE_MS = 10;

export const workerUrl = new URL("duckdb-worker.js", import.meta.url).href;

export async function start(worker: Worker): Promise<AsyncDuckDBConnection> {
  // See duckdb-worker.ts. This listener comes before duckdb-wasm's, which would throw on that message.
  const failed = new Promise((_, reject) => {
    worker.addEventListener("message", (event) => {
      if (!event.data.failure) return;
      event.stopImmediatePropagation();
      reject(new Error(`DuckDB did not start in the browser: ${event.data.failure}`));
    });
  });
  const database = new AsyncDuckDB(new VoidLogger(), worker);
  await Promise.race([database.instantiate(new URL("duckdb.wasm", import.meta.url).href), failed]);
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
