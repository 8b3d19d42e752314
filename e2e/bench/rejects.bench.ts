import { rmSync } from "node:fs";
import { type Bench, type Benchmark, median, ms, range, timed } from "./harness.ts";

const ROWS = 1_000_000;
const ROUNDS = Number(process.env.ROUNDS ?? 9);

/** Every tenth row of a spoilt file has this fault. */
const FAULTS = { "fail a check": { price: "-1" }, "have a bad value": { quantity: "x" } };

/** Gives what times the first merge of a CSV file into a table with a key and a check. */
function loading(bench: Bench, fault?: object): () => number {
  const project = bench.project();
  const line = (n: number) => {
    const row = { id: n, code: `c${n}`, quantity: (n % 97) + 1, price: (n % 1000) / 4 + 1 };
    return `${Object.values(n % 10 === 0 ? { ...row, ...fault } : row).join(",")}\n`;
  };
  project.write("data/sales.csv", `id,code,quantity,price\n${range(ROWS).map(line).join("")}`);
  project.write(
    "models/files/sales.yaml",
    'columns: {id: BIGINT, code: VARCHAR, quantity: INTEGER, price: "DECIMAL(9,2)"}\n',
  );
  project.write(
    "models/dw/sales.yaml",
    `columns: {id: BIGINT, code: VARCHAR, quantity: INTEGER, amount: "DECIMAL(12,2)"}
constraints: {pk: {primary_key: [id]}, positive: {check: amount > 0}}
`,
  );
  project.write(
    "interfaces/sales.yaml",
    `target: dw.sales
sources: {s: files.sales}
mappings: {id: s.id, code: s.code, quantity: s.quantity, amount: s.price * s.quantity}
load: {strategy: merge, max_rejects: unlimited}
`,
  );
  return () => {
    rmSync(project.path("warehouse.duckdb"), { force: true });
    const time = timed(() => project.cli("run"));
    const [, loaded] = project.query("select count(*) from dw.sales");
    if (Number(loaded) !== (fault ? ROWS - ROWS / 10 : ROWS)) throw new Error(`${loaded} rows were loaded`);
    return time;
  };
}

export default ((bench) => {
  const loads = [undefined, ...Object.values(FAULTS)].map((fault) => loading(bench, fault));
  const rounds = range(ROUNDS).map(() => loads.map((load) => load()));
  const [clean = 0, ...times] = loads.map((_, at) => median(rounds.map((round) => round[at] ?? 0)));
  return Object.keys(FAULTS).map((what, at) => {
    const time = times[at] ?? 0;
    const detail = `${ms(time)}, clean in ${ms(clean)}`;
    return { what: `a tenth of the rows ${what}, over none`, value: time / clean, reach: 3, unit: "×", detail };
  });
}) satisfies Benchmark;
