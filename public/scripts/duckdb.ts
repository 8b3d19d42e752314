// Imported on demand by app/src/preview/duckdb.rs.
import { AsyncDuckDB, type AsyncDuckDBConnection, VoidLogger } from "@duckdb/duckdb-wasm";

/** How long the worker computes before it looks for a request to cancel. */
const SLICE_MS = 10;

export async function start(worker: Worker): Promise<AsyncDuckDBConnection> {
  const database = new AsyncDuckDB(new VoidLogger(), worker);
  await database.instantiate("/assets/duckdb.wasm");
  await database.open({ query: { queryPollingInterval: SLICE_MS } });
  return database.connect();
}

/** Unlike `connection.query`, this can be cancelled. It reads columns by position, since two may share a name. */
export async function textRows(connection: AsyncDuckDBConnection, sql: string): Promise<unknown[][]> {
  const rows: unknown[][] = [];
  for await (const batch of await connection.send(sql)) {
    const columns = batch.schema.fields.map((_, index) => [...(batch.getChildAt(index) ?? [])]);
    for (let row = 0; row < batch.numRows; row++) rows.push(columns.map((column) => column[row]?.toString()));
  }
  return rows;
}
