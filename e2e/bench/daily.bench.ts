import { statSync } from "node:fs";
import { binary, type Project } from "../support/project.ts";
import { type Benchmark, type Figure, median, ms, range } from "./harness.ts";
import { type Cost, cost } from "./tools.ts";

const MEMBERS = 50_000;
/** The last day of the early runs, and of the late ones. Each figure is the median of the five runs up to it. */
const [EARLY, LATE, RUNS] = [15, 150, 5];

const FILES = {
  "models/files/members.yaml": "columns: {id: INTEGER, city: VARCHAR, extracted: DATE}",
  "models/dw/members.yaml": `columns:
  key: {type: BIGINT, role: surrogate_key}
  id: {type: INTEGER, role: natural_key}
  city: {type: VARCHAR, on_change: add_row}
  since: {type: TIMESTAMP, role: valid_from}
  until: {type: TIMESTAMP, role: valid_to}`,
  "interfaces/members.yaml": `target: dw.members
sources: {m: files.members}
mappings: {id: m.id, city: m.city}
load: {strategy: dimension, changed_on: m.extracted, missing: close}`,
};

const date = (day: number): string => new Date(Date.UTC(2024, 0, 1 + day)).toISOString().slice(0, 10);

/** Each day 50 members move, 5 leave and 5 arrive, and one change arrives late. */
function load(project: Project, day: number): Cost & { fileMb: number } {
  const row = (id: number): string => `${id},${id % 1000 < day ? "Oslo" : "Lima"},${date(day)}\n`;
  const rows = range(MEMBERS).map((index) => row(index + day * 5));
  if (day > 3) rows[day] = `${day * 6},Quito,${date(day - 3)}\n`;
  project.write("data/members.csv", `id,city,extracted\n${rows.join("")}`);
  const spent = cost([binary, "run", "--as-of", `${date(day)} 12:00`], project.dir);
  return { ...spent, fileMb: statSync(project.path("warehouse.duckdb")).size / 1e6 };
}

export default ((bench) => {
  const project = bench.project();
  for (const [file, text] of Object.entries(FILES)) project.write(file, `${text}\n`);
  const days = range(LATE).map((day) => load(project, day));
  const figure = (what: string, kind: keyof Cost | "fileMb"): Figure => {
    const upTo = (last: number): number => median(days.slice(last - RUNS, last).map((it) => it[kind]));
    const shown = (last: number): string => (kind === "ms" ? ms(upTo(last)) : `${upTo(last).toFixed(0)} MB`);
    const detail = `${shown(LATE)}, on day ${EARLY} ${shown(EARLY)}`;
    return {
      what: `${what} on day ${LATE}, over day ${EARLY}`,
      value: upTo(LATE) / upTo(EARLY),
      reach: 1.5,
      unit: "×",
      detail,
    };
  };
  return [figure("a run's time", "ms"), figure("its peak memory", "peakMb"), figure("the file's size", "fileMb")];
}) satisfies Benchmark;
