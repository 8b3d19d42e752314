import { setTimeout as sleep } from "node:timers/promises";
import { type Benchmark, ms, percentile, range } from "./harness.ts";

const CLIENTS = 20;
const ROWS = 20_000_000;
const IDLE_MS = 15_000;
/** Between one thing that a user does and the next, on average. */
const PAUSE_MS = 1_000;

export default (async (bench) => {
  const project = bench.project({ example: true });
  if (project.cli("run").status !== 0) throw new Error("the example did not load");
  project.write("data/large/block.csv", `n\n${range(10_000).join("\n")}\n`);
  project.write("models/large.yaml", "files: data/large\n");
  project.write("models/large/block.yaml", "columns: {n: BIGINT}\n");
  project.write(
    "models/dw/large.yaml",
    "columns: {id: BIGINT, code: VARCHAR}\nconstraints: {pk: {primary_key: [id]}}\n",
  );
  project.write(
    "interfaces/large.yaml",
    `target: dw.large
sources: {a: large.block, b: large.block}
joins: [{left: a, right: b, kind: cross}]
filters: [a.n < ${ROWS / 10_000}]
mappings: {id: a.n * 10000 + b.n, code: "md5(concat(a.n, '-', b.n))"}
load: {strategy: merge}
`,
  );
  const url = await bench.serve(project);

  async function call(method: string, route: string, body?: unknown) {
    const headers = { "content-type": "application/json" };
    const reply = await fetch(`${url}/api/${route}`, { method, headers, body: JSON.stringify(body) ?? null });
    const text = await reply.text();
    // A sample that couldn't be read comes inside a good reply.
    if (!reply.ok || text.includes('{"Err":')) throw new Error(`${route}: ${reply.status} ${text.slice(0, 300)}`);
    return JSON.parse(text);
  }

  /** All that the designer asks of the server to open an interface with lookups. */
  async function open(): Promise<number> {
    const start = performance.now();
    await call("GET", "project");
    await Promise.all([call("GET", "last-steps"), call("POST", "samples", { interface: "fact_sales" })]);
    return performance.now() - start;
  }

  const counter = "interfaces/everyone.yaml";
  let attempts = 0;
  // Each text is unlike any other, since the server takes a save of what the file holds already as done.
  const step = (count: number) =>
    `description: "${count}" # ${attempts++}\nsources: {b: large.block}\nmappings: {n: b.n}\n`;
  project.write(counter, step(0));
  let saves = 0;

  /** Every client adds one to the same file, and tries again if another was quicker, so a lost save shows in the sum. */
  async function save(): Promise<void> {
    const base: string = (await call("GET", "project")).files[counter];
    try {
      await call("PUT", "files", [{ path: counter, base, text: step(Number(base.match(/\d+/)) + 1) }]);
      saves++;
    } catch (error) {
      if (!String(error).includes("files: 409")) throw error;
      await save();
    }
  }

  const browse = [
    () => call("POST", "rows", { datastore: "dw.fact_sales", limit: 100 }),
    () => call("POST", "query", { sql: "SELECT count(*), sum(amount) FROM dw.fact_sales" }),
    () => call("GET", "runs"),
  ];

  /** The times to open an interface, while every client works until `end`. Any error fails the benchmark. */
  async function crowd(end: Promise<unknown>): Promise<number[]> {
    const times: number[] = [];
    let isOver = false;
    const client = async (id: number) => {
      const acts = [async () => times.push(await open()), save, ...browse];
      for (let turn = id; !isOver; turn++) {
        await sleep(PAUSE_MS * (0.5 + ((id * 7 + turn * 13) % CLIENTS) / CLIENTS));
        if (!isOver) await acts[turn % acts.length]?.();
      }
    };
    const ending = end.finally(() => {
      isOver = true;
    });
    await Promise.all([ending, ...range(CLIENTS).map(client)]);
    return times;
  }

  async function load(): Promise<number> {
    let run = await call("POST", "runs", { select: ["large"] });
    while (["waiting", "running"].includes(run.status)) {
      await sleep(200);
      run = await call("GET", `runs/${run.id}`);
    }
    if (run.steps[0].inserted !== ROWS) throw new Error(`the load ${run.status}: ${run.error ?? run.steps[0].error}`);
    return run.seconds;
  }

  const idle = percentile(await crowd(sleep(IDLE_MS)), 0.95);
  const loading = load();
  const times = await crowd(loading);
  const sum = Number(project.read(counter).match(/\d+/));
  if (sum !== saves) throw new Error(`${saves} saves gave a sum of ${sum}`);
  const busy = percentile(times, 0.95);
  const counts = `${times.length} openings in a load of ${(await loading).toFixed(0)} s; ${saves} saves, none lost`;
  const detail = `${ms(busy)}, idle ${ms(idle)}; ${counts}`;
  return [{ what: "opening an interface in a load, over idle", value: busy / idle, reach: 5, unit: "×", detail }];
}) satisfies Benchmark;
