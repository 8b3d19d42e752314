import type { Project } from "../support/project.ts";
import { type Bench, range } from "./harness.ts";

export const COLUMNS = range(10).map((n) => `c${n}`);

/** Whether this interface reads a file, and not the table of the one before. */
export const startsChain = (n: number) => n % 5 === 0;

/** A project of so many interfaces, in chains of five. */
export function chains(bench: Bench, interfaces: number): Project {
  const project = bench.project();
  const columns = `columns:\n${COLUMNS.map((column) => `  ${column}: BIGINT\n`).join("")}`;
  // No two interfaces have the same expression, so no answer about a type serves twice.
  const mappings = (n: number) => COLUMNS.map((column) => `  ${column}: s.${column} + ${n}\n`).join("");
  for (const n of range(interfaces)) {
    if (startsChain(n)) {
      project.write(`models/files/file_${n}.yaml`, `resource: file_${n}.csv\n${columns}`);
      project.write(`data/file_${n}.csv`, `${COLUMNS.join()}\n`);
    }
    project.write(`models/dw/table_${n}.yaml`, columns);
    const source = startsChain(n) ? `files.file_${n}` : `dw.table_${n - 1}`;
    project.write(
      `interfaces/load_${n}.yaml`,
      `target: dw.table_${n}\nsources: {s: ${source}}\nmappings:\n${mappings(n)}load: {strategy: replace}\n`,
    );
  }
  return project;
}
