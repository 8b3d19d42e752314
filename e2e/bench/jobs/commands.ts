// What is done with a warehouse besides loading it, and what the designer asks of real data.
import type { Job, Request } from "./measure.ts";
import { merging, SALES } from "./sales.ts";
import { SOURCES, storeSales } from "./sources.ts";
import { merge } from "./strategies.ts";

/** Both sides have merged a second day, and the plain one has kept the rows that this changed. */
const merged: Job = (site, rows) => {
  const [task, file] = [merge(site, rows), site.file("data/s.parquet")];
  site.cli("run");
  site.plain(`CREATE TABLE undone AS FROM dw.t EXCEPT FROM ${file};
    CREATE TABLE written AS SELECT id FROM (FROM ${file} EXCEPT FROM dw.t); ${task.sql}`);
  return task;
};

const verify: Job = (site, rows) => {
  merged(site, rows);
  const sql = `SELECT count(*) FROM dw.t AS old FULL JOIN ${site.file("data/s.parquet")} AS new ON old.id = new.id
    WHERE old IS DISTINCT FROM new; SELECT count(*) - count(DISTINCT id) FROM dw.t`;
  return { command: ["verify"], request: ["verify", { datastore: "dw.t" }], sql };
};

const reload: Job = (site, rows) => ({
  ...merged(site, rows),
  command: ["reload", "t", "--yes"],
  request: ["runs", { select: ["t"], reload: true }],
  sql: `${merging(SALES, site.file("data/s.parquet"))} WHEN NOT MATCHED BY SOURCE THEN DELETE`,
});

const undo: Job = (site, rows) => ({
  ...merged(site, rows),
  command: ["undo", "--yes"],
  request: ["undo", {}],
  sql: "BEGIN; DELETE FROM dw.t WHERE id IN (FROM written); INSERT INTO dw.t FROM undone; COMMIT",
});

/** For a workbook, plain SQL writes CSV. */
const exporting =
  (format: string, plain = format): Job =>
  (site, rows) => {
    storeSales(site, rows);
    return {
      command: ["export", "dw.sale", site.project.path(`own.${format}`)],
      request: ["export", { of: { datastore: "dw.sale" }, format }],
      sql: `COPY dw.sale TO ${site.file(`plain.${plain}`)}`,
    };
  };

/** Plain SQL looks at every row too. */
const reverse =
  (source: Job, name: string, reader: string): Job =>
  (site, rows) => {
    source(site, rows);
    const sql = `DESCRIBE FROM ${reader}(${site.file(`data/${name}`)}, sample_size = -1)`;
    return { command: ["reverse", "files", "s"], request: ["reverse", { model: "files", resources: ["s"] }], sql };
  };

/** Each counts the rows of a CSV file, and shows some. */
const previewing =
  (request: Request, shown: string): Job =>
  (site, rows) => {
    SOURCES.CSV(site, rows);
    const file = site.file("data/s.csv");
    return { request, sql: `FROM ${file} ${shown}; SELECT count(*) FROM ${file}` };
  };

export const COMMANDS = {
  verify,
  reload,
  undo,
  "export as CSV": exporting("csv"),
  "export as Parquet": exporting("parquet"),
  "export as Excel": exporting("xlsx", "csv"),
  "reverse CSV": reverse(SOURCES.CSV, "s.csv", "read_csv"),
  "reverse JSON Lines": reverse(SOURCES["JSON Lines"], "s.jsonl", "read_json"),
  "a datastore's first rows": previewing(["rows", { datastore: "files.s", limit: 100 }], "LIMIT 100"),
  "a preview on all rows": previewing(["preview", { interface: "t", node: "result", limit: 100 }], "LIMIT 100"),
  "a sample for the designer": previewing(["samples", { interface: "t" }], "USING SAMPLE 10000"),
} satisfies Record<string, Job>;
