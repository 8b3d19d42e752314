// What the tests' servers have in common: how one is installed, started, killed and cleared away.
import { type ChildProcess, type SpawnOptions, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cache } from "./paths.ts";
import { Failure, isExecutable, say, which } from "./shell.ts";

export const PASSWORD = "s3cret p@ss/w'rd";
export const isRoot = process.getuid?.() === 0;
const START_LIMIT_MS = 300_000;

export type Controls = {
  /** Ends the server at once, as a crash would, and keeps its data. */
  kill(): Promise<void>;
  /** Starts it again, at the same address. */
  start(): Promise<void>;
  /** Ends it, and deletes its data. */
  stop(): Promise<void>;
};

export type Process = { server: string[]; signal: NodeJS.Signals; as: SpawnOptions };

/** What it prints is shown only if it fails, since stdout is for the server's address. */
export function must(program: string, args: string[], options = {}): void {
  const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
  const { status, error, stdout, stderr } = spawnSync(program, args, { env, encoding: "utf8", ...options });
  if (status !== 0) throw new Failure(`\`${program} ${args.join(" ")}\` failed:\n${error ?? stdout + stderr}`);
}

/** A program that Debian doesn't have. */
export function fromForge(name: string, version: number, folder: string, program: string): string {
  const [prefix, manager] = [join(cache, folder), which("micromamba", "mamba", "conda")];
  const path = join(prefix, "bin", program);
  if (isExecutable(path)) return path;
  if (!manager) throw new Failure(`the tests take ${name} from conda-forge, so they need micromamba or conda`);
  say(`installing conda-forge's ${name} in ${prefix}`);
  must(manager, ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", `${name}=${version}`]);
  return path;
}

export async function freePorts(count: number): Promise<number[]> {
  const listeners = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(listeners.map((listener) => once(listener, "listening")));
  const ports = listeners.map((listener) => (listener.address() as { port: number }).port);
  await Promise.all(listeners.map((listener) => once(listener.close(), "close")));
  return ports;
}

/** `prepare` is given a temporary folder and the log in it. `isReady` is asked until the server answers. */
export async function serve<T extends object>(
  kind: string,
  prepare: (folder: string, log: string) => Process & { address: T; isReady(isNew: boolean): Promise<boolean> },
): Promise<T & Controls> {
  const folder = fs.mkdtempSync(join(tmpdir(), `starwright-${kind}-`));
  const log = join(folder, "log");
  const sink = fs.openSync(log, "a");
  for (const path of isRoot ? [folder, log] : []) fs.chownSync(path, 65534, 65534);
  let [child, signal]: [ChildProcess?, NodeJS.Signals?] = [];
  async function kill(): Promise<void> {
    if (child?.kill(signal)) await once(child, "exit");
  }
  async function stop(): Promise<void> {
    await kill();
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
  try {
    const recipe = prepare(folder, log);
    const [server = "", ...options] = recipe.server;
    signal = recipe.signal;
    const start = async () => {
      const [isNew, limit] = [!child, Date.now() + START_LIMIT_MS];
      child = spawn(server, options, { ...recipe.as, cwd: folder, stdio: ["ignore", sink, sink] });
      while (!(await recipe.isReady(isNew))) {
        if (child.exitCode !== null || Date.now() > limit)
          throw new Failure(`${kind} did not start:\n${fs.readFileSync(log)}`);
        await sleep(200);
      }
    };
    await start();
    return { ...recipe.address, kill, start, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
