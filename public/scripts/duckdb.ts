// Imported on demand by app/src/duckdb.rs.
import { AsyncDuckDB, type AsyncDuckDBConnection, VoidLogger } from "@duckdb/duckdb-wasm";

export function attach(worker: Worker): AsyncDuckDB {
  return new AsyncDuckDB(new VoidLogger(), worker);
}

/** Reads columns by position, since two may share a name. */
export async function textRows(connection: AsyncDuckDBConnection, sql: string): Promise<unknown[][]> {
  const table = await connection.query(sql);
  const columns = table.schema.fields.map((_, index) => [...(table.getChildAt(index) ?? [])]);
  return Array.from({ length: table.numRows }, (_, row) => columns.map((column) => column[row]?.toString()));
}
