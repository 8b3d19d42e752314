import { rmSync } from "node:fs";
import { type Bench, type Benchmark, type Figure, median, ms, range, timed } from "./harness.ts";
import { printed, tool } from "./tools.ts";

const [NARROW, WIDE, ROUNDS] = [10, 300, 3];

/** The milliseconds of a dimension's first load, and of one in which a member in a hundred has changed. */
async function loads(bench: Bench, width: number, cells: number): Promise<number[]> {
  const [project, duckdb] = [bench.project(), await tool("duckdb")];
  const type = (index: number): string => (index % 2 ? "VARCHAR" : "INTEGER");
  const each = (part: (index: number) => string): string => range(width).map(part).join(", ");
  const attribute = (index: number): string =>
    `c${index}: {type: ${type(index)}, on_change: ${index % 4 < 2 ? "add_row" : "overwrite"}}`;
  project.write(
    "models/files/members.yaml",
    `resource: members.parquet\ncolumns: {id: BIGINT, changed: DATE, ${each((at) => `c${at}: ${type(at)}`)}}\n`,
  );
  project.write(
    "models/dw/members.yaml",
    `columns: {key: {type: BIGINT, role: surrogate_key}, id: {type: BIGINT, role: natural_key}, ${each(attribute)},
  since: {type: DATE, role: valid_from}, until: {type: DATE, role: valid_to}}\n`,
  );
  project.write(
    "interfaces/members.yaml",
    `target: dw.members\nsources: {m: files.members}\nmappings: {id: m.id, ${each((at) => `c${at}: m.c${at}`)}}
load: {strategy: dimension, changed_on: m.changed}\n`,
  );
  project.write("data/members.parquet", "");
  const load = (day: number): number => {
    const values = each((at) => `CAST((id * ${at + 3} + moved) % 1000 AS ${type(at)}) AS c${at}`);
    const rows = `SELECT id, DATE '2024-01-01' + moved AS changed, ${values}
      FROM (SELECT id, if(id % 100 = 0, ${day}, 0) AS moved FROM range(${cells / width}) AS members(id))`;
    printed([duckdb, "-c", `COPY (${rows}) TO 'data/members.parquet'`], project.dir);
    return timed(() => project.cli("run"));
  };
  const rounds = range(ROUNDS).map(() => {
    rmSync(project.path("warehouse.duckdb"), { force: true });
    return [0, 1].map(load);
  });
  return [0, 1].map((day) => median(rounds.map((round) => round[day] ?? 0)));
}

export default (async (bench) => {
  const figures: Figure[] = [];
  for (const millions of [3, 30]) {
    const [narrow, wide] = [await loads(bench, NARROW, millions * 1e6), await loads(bench, WIDE, millions * 1e6)];
    for (const [day, load] of ["first load", "1% changed"].entries()) {
      const [few, many] = [narrow[day] ?? 0, wide[day] ?? 0];
      const what = `${load}, ${millions}M values: ${WIDE} columns over ${NARROW}`;
      figures.push({
        what,
        value: many / few,
        reach: 2,
        unit: "×",
        detail: `${ms(many)}, ${NARROW} columns ${ms(few)}`,
      });
    }
  }
  return figures;
}) satisfies Benchmark;
