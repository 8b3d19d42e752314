// Times a job as Starwright does it and as plain SQL does, by turns and each time from the same files.
import { closeSync, cpSync, fsyncSync, mkdirSync, openSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Outcome, Project } from "../../support/project.ts";
import { serve } from "../../support/server.ts";
import { type Bench, type Figure, median, ms, range, timed } from "../harness.ts";

const POLL_MS = 10;
const PLAIN = "plain.duckdb";
const WRITTEN = [PLAIN, "warehouse.duckdb", "warehouse.starwright"];

export type DuckDb = (file: string, sql: string) => Outcome;
export type Request = [route: string, body: object];

/** What is timed. Where there is a query to compare, both sides must leave the same rows for it. */
export type Task = { command?: string[]; request?: Request; sql: string; compared?: string };

/** Sets a project and its plain twin up, for this many rows. */
export type Job = (site: Site, rows: number) => Task;

export const text = (value: string): string => `'${value.replaceAll("'", "''")}'`;

/** A project, and beside its warehouse a plain DuckDB file with a schema `dw`. */
export class Site {
  readonly project: Project;
  private readonly saved: string;

  constructor(
    bench: Bench,
    private readonly duckdb: DuckDb,
  ) {
    [this.project, this.saved] = [bench.project(), bench.folder()];
    mkdirSync(this.project.path("data"), { recursive: true });
    this.plain("CREATE SCHEMA dw");
  }

  /** A path in the project, for SQL. */
  file(name: string): string {
    return text(this.project.path(name));
  }

  /** JSON is YAML. */
  declare(file: string, contents: object): void {
    this.project.write(`${file}.yaml`, JSON.stringify(contents));
  }

  plain(sql: string): number {
    return timed(() => this.duckdb(this.project.path(PLAIN), sql));
  }

  cli(...args: string[]): number {
    return timed(() => this.project.cli(...args));
  }

  /** From the request to the end of the reply, or of the run that it starts. The server is new, and idle. */
  async request([route, body]: Request): Promise<number> {
    const server = await serve(this.project);
    const call = async (path: string, init?: RequestInit): Promise<Buffer> => {
      const reply = await fetch(`${server.url}/api/${path}`, init);
      const bytes = Buffer.from(await reply.arrayBuffer());
      if (!reply.ok || bytes.includes('{"Err":')) throw new Error(`${path}: ${bytes.subarray(0, 500)}`);
      return bytes;
    };
    try {
      await call("project");
      const [start, headers] = [performance.now(), { "content-type": "application/json" }];
      const reply = await call(route, { method: "POST", headers, body: JSON.stringify(body) });
      for (let run = route === "runs" && JSON.parse(`${reply}`); run && !/succeeded|warned/.test(run.status); ) {
        if (!/waiting|running/.test(run.status)) throw new Error(JSON.stringify(run));
        await sleep(POLL_MS);
        run = JSON.parse(`${await call(`runs/${run.id}`)}`);
      }
      return performance.now() - start;
    } finally {
      await server.stop();
    }
  }

  save(): void {
    for (const name of WRITTEN.filter((it) => this.project.exists(it))) {
      cpSync(this.project.path(name), join(this.saved, name), { recursive: true });
    }
  }

  restore(): void {
    for (const name of WRITTEN) rmSync(this.project.path(name), { recursive: true, force: true });
    cpSync(this.saved, this.project.dir, { recursive: true });
    // Else the job's first commit would wait for the copy to reach the disk.
    for (const name of WRITTEN.filter((it) => this.project.exists(it))) {
      const file = openSync(this.project.path(name), "r");
      fsyncSync(file);
      closeSync(file);
    }
  }

  assertSame(query: string): void {
    const checksum = `SELECT concat(count(*), ' ', sum(hash(compared))) AS checksum FROM (${query}) AS compared`;
    const [, own = ""] = this.project.query(checksum);
    this.plain(
      `SELECT error(checksum || ' is not ' || ${text(own)}) FROM (${checksum}) WHERE checksum <> ${text(own)}`,
    );
  }

  remove(): void {
    for (const folder of [this.project.dir, this.saved]) rmSync(folder, { recursive: true });
  }
}

/** Medians in milliseconds, of the ways that were timed. */
export type Times = { sql: number; command?: number; server?: number };

/** `ROUNDS` sets another number of rounds. */
export type Method = { rounds: number; withServer?: boolean };

export async function measure(site: Site, job: Job, rows: number, { rounds, withServer }: Method): Promise<Times> {
  const { command, request, sql, compared } = job(site, rows);
  const all: Record<keyof Times, number[]> = { sql: [], command: [], server: [] };
  site.save();
  for (const round of range(Number(process.env.ROUNDS ?? rounds))) {
    site.restore();
    all.sql.push(site.plain(sql));
    if (command) all.command.push(site.cli(...command));
    if (compared && round === 0) site.assertSame(compared);
    if (request && (withServer || !command)) {
      site.restore();
      all.server.push(await site.request(request));
    }
  }
  site.remove();
  const timedWays = Object.entries(all).filter(([, times]) => times.length > 0);
  return Object.fromEntries(timedWays.map(([way, times]) => [way, median(times)])) as Times;
}

/** The command's ratio, with the server's in the detail. */
export function figure(what: string, { sql, command, server }: Times): Figure {
  const own = command ?? server ?? Number.NaN;
  const served = command && server ? `; by the server ${(server / sql).toFixed(2)} ×` : "";
  return { what, value: own / sql, unit: "×", detail: `${ms(own)}, plain SQL in ${ms(sql)}${served}` };
}

/** `JOBS` is a pattern for the names of those to time. */
export function chosen<T>(jobs: Record<string, T>): [string, T][] {
  return Object.entries(jobs).filter(([name]) => new RegExp(process.env.JOBS ?? "", "i").test(name));
}
