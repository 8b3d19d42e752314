// A small star that is loaded every day.
import { cpSync } from "node:fs";
import { Project } from "../support/project.ts";
import { type Bench, type Figure, median, ms, range, timed } from "./harness.ts";
import { type Storage, sizeOf } from "./storage.ts";

const [RUNS, SALES, CUSTOMERS] = [200, 500_000, 5000];
const [NEW_SALES, CHANGED_SALES, CHANGED_CUSTOMERS] = [500, 100, 10];

const FILES = {
  "models/files/customers.yaml": "columns: {id: INTEGER, city: VARCHAR}",
  "models/files/sales.yaml": "columns: {id: BIGINT, customer: INTEGER, day: DATE, amount: INTEGER, changed: TIMESTAMP}",
  "models/dw/customers.yaml": `columns:
  key: {type: BIGINT, role: surrogate_key}
  id: {type: INTEGER, role: natural_key}
  city: {type: VARCHAR, on_change: add_row}
  since: {type: TIMESTAMP, role: valid_from}
  until: {type: TIMESTAMP, role: valid_to}`,
  "models/dw/sales.yaml": "columns: {id: {type: BIGINT, role: natural_key}, key: BIGINT, day: DATE, amount: INTEGER}",
  "models/dw/sums.yaml": "columns: {month: {type: DATE, role: period}, key: BIGINT, amount: BIGINT}",
  "interfaces/customers.yaml": `target: dw.customers
sources: {c: files.customers}
mappings: {id: c.id, city: c.city}
load: {strategy: dimension}`,
  "interfaces/sales.yaml": `target: dw.sales
sources: {s: files.sales}
lookups: {c: {datastore: dw.customers, match: {id: s.customer}, at: s.day}}
mappings: {id: s.id, key: c.key, day: s.day, amount: s.amount}
load: {strategy: merge, changed_on: s.changed, lookback: 0 days}`,
  "interfaces/sums.yaml": `target: dw.sums
sources: {s: dw.sales}
mappings: {key: s.key, amount: sum(s.amount)}
load: {strategy: aggregate, date: s.day, grain: month}`,
};

const day = (number: number) => new Date(Date.UTC(2024, 0, 1 + number)).toISOString().slice(0, 10);

/** Run 0 is the first load. Each later one is a day on, and gets only that day's sales. Gives its milliseconds. */
function load(project: Project, run: number): number {
  const dayOf = (id: number) =>
    day(id < SALES ? Math.floor(id / NEW_SALES) - 999 : 1 + Math.floor((id - SALES) / NEW_SALES));
  const [first, end] = [run && SALES + (run - 1) * NEW_SALES - CHANGED_SALES, SALES + run * NEW_SALES];
  const sale = (id: number) => `${id},${id % CUSTOMERS},${dayOf(id)},${(id * 7919 + run) % 1000},${day(run)} 09:00\n`;
  const customer = (id: number) => `${id},${id < run * CHANGED_CUSTOMERS ? "Oslo" : "Lima"}\n`;
  project.write(
    "data/sales.csv",
    `id,customer,day,amount,changed\n${range(end - first)
      .map((n) => sale(first + n))
      .join("")}`,
  );
  project.write("data/customers.csv", `id,city\n${range(CUSTOMERS).map(customer).join("")}`);
  return timed(() => project.cli("run", "--as-of", `${day(run)} 12:00`));
}

const mean = (values: number[]) => values.reduce((sum, it) => sum + it) / values.length;

export function life(bench: Bench, storage: Storage, reach: number): Figure[] {
  const project = bench.project();
  storage.choose(project.dir);
  for (const [file, text] of Object.entries(FILES)) project.write(file, `${text}\n`);
  const copy = (of: Project) => {
    const folder = bench.folder();
    cpSync(of.dir, folder, { recursive: true });
    return new Project(folder);
  };
  const [times, bytesPerRow]: [number[], number[]] = [[], []];
  const advance = (run: number) => {
    times.push(load(project, run));
    bytesPerRow.push(sizeOf(storage, project.dir) / (SALES + run * NEW_SALES));
  };
  range(10).forEach(advance);
  const young = copy(project);
  range(RUNS).slice(10).forEach(advance);
  // Both are timed at the end and by turns, on copies, so that the machine's mood is the same for each.
  const pairs = range(9).map(() => ({ early: load(copy(young), 10), late: load(copy(project), RUNS) }));
  const [early, late] = [median(pairs.map((it) => it.early)), median(pairs.map((it) => it.late))];
  // DuckDB frees blocks and takes them again, so the size swings by a fifth from one run to the next.
  const [small, large] = [median(bytesPerRow.slice(10, 30)), median(bytesPerRow.slice(-20))];
  const sizes = `${large.toFixed(1)} bytes, at first ${small.toFixed(1)}`;
  // These have their share of the work that only some runs do.
  const [first, last] = [mean(times.slice(10, 30)), mean(times.slice(-20))];
  return [
    {
      what: "the 200th small run, over the 10th",
      value: late / early,
      reach,
      unit: "×",
      detail: `${ms(late)}, the 10th ${ms(early)}`,
    },
    {
      what: "the mean of the last 20 runs, over runs 10 to 29",
      value: last / first,
      reach,
      unit: "×",
      detail: `${ms(last)}, at first ${ms(first)}`,
    },
    {
      what: "bytes for each row in the last 20 runs, over runs 10 to 29",
      value: large / small,
      reach,
      unit: "×",
      detail: sizes,
    },
  ];
}
