// A first load from each format of file, and from each database that needs no server.

import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import type { Job } from "./measure.ts";
import { copying, each, firstLoad, rowsOf, SALES, types, typesInSql } from "./sales.ts";

/** Plain SQL leaves it to DuckDB to find the format and the types, unless `options` tell it. */
function file(name: string, { changed = "*", written = "", csv = {}, reader = "", options = "" } = {}): Job {
  return (site, rows) => {
    const path = site.file(`data/${name}`);
    site.plain(`COPY (SELECT ${changed} FROM ${rowsOf(SALES, rows)}) TO ${path} ${written}`);
    copying(site, SALES, { source: { csv } });
    const compared = `SELECT ${Object.values(each(SALES, (column, type) => `${column}::${type}`))} FROM dw.t`;
    return { ...firstLoad(reader ? `${reader}(${path}, ${options})` : path), compared };
  };
}

const WIDTH = 20;

const fixedWidths: Job = (site, rows) => {
  const [path, names] = [site.file("data/s.txt"), Object.keys(SALES)];
  const line = `concat(${names.map((name) => `rpad(${name}::VARCHAR, ${WIDTH}, ' ')`)})`;
  site.plain(`COPY (SELECT ${line} FROM ${rowsOf(SALES, rows)}) TO ${path} (FORMAT csv, HEADER false, QUOTE '')`);
  const columns = each(SALES, (_, type) => ({ type, width: WIDTH }));
  copying(site, SALES, { source: { columns, csv: { header: false } } });
  const cut = each(SALES, (name, type) => `trim(substr(line, ${names.indexOf(name) * WIDTH + 1}, ${WIDTH}))::${type}`);
  const lines = `read_csv(${path}, columns = {line: 'VARCHAR'}, delim = '|', header = false, auto_detect = false)`;
  return firstLoad(`(SELECT ${names.map((name) => `${cut[name]} AS ${name}`)} FROM ${lines})`);
};

/** DuckDB needs an extension for a workbook, so plain SQL reads the same rows as CSV. */
const workbook: Job = (site, rows) => {
  const task = file("s.csv")(site, rows);
  site.cli("export", "files.s", site.project.path("data/book.xlsx"));
  copying(site, SALES, { source: { resource: "book.xlsx" } });
  return task;
};

function duckDbFile(site: Parameters<Job>[0], rows: number): ReturnType<Job> {
  const path = site.file("data/other.duckdb");
  site.plain(`ATTACH ${path} AS other; CREATE TABLE other.s AS FROM ${rowsOf(SALES, rows)}`);
  site.declare("models/other", { duckdb: "data/other.duckdb" });
  copying(site, SALES, { model: "other" });
  const task = firstLoad("other.s");
  return { ...task, sql: `ATTACH ${path} AS other (READ_ONLY); ${task.sql}` };
}

const TO_SQLITE = `import csv, sqlite3, sys
with sqlite3.connect(sys.argv[1]) as file:
    file.execute("CREATE TABLE s (id INTEGER, customer_id INTEGER, due, sold_at, product, quantity INTEGER, price)")
    file.executemany("INSERT INTO s VALUES (?, ?, ?, ?, ?, ?, ?)", list(csv.reader(open(sys.argv[2])))[1:])`;

/** The same goes for SQLite. */
const sqlite: Job = (site, rows) => {
  const task = file("s.csv")(site, rows);
  execFileSync("python3", ["-c", TO_SQLITE, ...["other.sqlite", "s.csv"].map((it) => site.project.path(`data/${it}`))]);
  site.declare("models/other", { sqlite: "data/other.sqlite" });
  copying(site, SALES, { model: "other" });
  return task;
};

/** Leaves the sales in `dw.sale`, in both files. */
export function storeSales(site: Parameters<Job>[0], rows: number): void {
  site.plain(`CREATE TABLE dw.sale AS FROM ${rowsOf(SALES, rows)}; COPY dw.sale TO ${site.file("data/s.parquet")}`);
  copying(site, SALES, {});
  site.project.write("models/dw/sale.yaml", site.project.read("models/dw/t.yaml"));
  site.project.write("interfaces/sale.yaml", site.project.read("interfaces/t.yaml").replace("dw.t", "dw.sale"));
  rmSync(site.project.path("interfaces/t.yaml"));
  site.cli("run");
}

const warehouseTable: Job = (site, rows) => {
  storeSales(site, rows);
  site.declare("models/dw/t", { columns: types(SALES) });
  const mappings = each(SALES, (name) => `s.${name}`);
  site.declare("interfaces/t", { target: "dw.t", sources: { s: "dw.sale" }, mappings, load: { strategy: "replace" } });
  return firstLoad("dw.sale");
};

export const SOURCES = {
  CSV: file("s.csv"),
  "CSV with line breaks": file("s.csv", {
    changed: "* REPLACE (product || if(id % 1000 = 0, chr(10) || 'more', '') AS product)",
  }),
  "gzipped CSV": file("s.csv.gz"),
  "CSV as in Germany": file("s.csv", {
    changed: "* REPLACE (replace(price::VARCHAR, '.', ',') AS price)",
    written: "(DELIMITER ';', DATEFORMAT '%d.%m.%Y', TIMESTAMPFORMAT '%d.%m.%Y %H:%M:%S')",
    csv: { delimiter: ";", decimal: ",", date_format: "%d.%m.%Y", encoding: "windows-1252" },
    reader: "read_csv",
    options: `columns = ${typesInSql(SALES)}, delim = ';', decimal_separator = ',', encoding = 'latin-1',
      dateformat = '%d.%m.%Y', timestampformat = '%d.%m.%Y %H:%M:%S'`,
  }),
  "fixed widths": fixedWidths,
  "JSON Lines": file("s.jsonl"),
  "a JSON list": file("s.json", { written: "(ARRAY true)" }),
  Excel: workbook,
  Parquet: file("s.parquet"),
  "a DuckDB file": duckDbFile,
  SQLite: sqlite,
  "a table of the warehouse": warehouseTable,
} satisfies Record<string, Job>;
