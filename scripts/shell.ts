import { spawn, spawnSync } from "node:child_process";
import { accessSync, constants, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { root } from "./paths.ts";

/** A failure whose message says all that a user needs, so no stack is printed. */
export class Failure extends Error {}

class Interrupted extends Failure {}

export type Env = Record<string, string>;

/** Progress goes to stderr, so that stdout holds only results. */
export function say(message: string): void {
  console.error(`x: ${message}`);
}

export function run(program: string, args: string[], env: Env = {}, cwd = root): Promise<void> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, stdio: "inherit" });
    let interrupted = false;
    // Without this, ending ./x by its process id would leave a server running.
    const forward = (signal: NodeJS.Signals) => {
      interrupted = true;
      child.kill(signal);
    };
    process.on("SIGINT", forward).on("SIGTERM", forward);
    child.on("error", (error) => reject(new Failure(`cannot start ${program}: ${error.message}`)));
    child.on("close", (code) => {
      process.off("SIGINT", forward).off("SIGTERM", forward);
      if (interrupted) reject(new Interrupted("stopped"));
      else if (code === 0) resolve();
      else reject(new Failure(`\`${[program, ...args].join(" ")}\` failed`));
    });
  });
}

/** Like `run`, for a step that has an alternative. */
export async function attempt(program: string, args: string[], cwd = root, env: Env = {}): Promise<boolean> {
  try {
    await run(program, args, env, cwd);
    return true;
  } catch (error) {
    if (error instanceof Interrupted) throw error;
    return false;
  }
}

/** What a command prints, or nothing if it fails. */
export function output(program: string, args: string[], env?: Env): string | undefined {
  const result = spawnSync(program, args, { cwd: root, env: { ...process.env, ...env }, encoding: "utf8" });
  return result.status === 0 ? result.stdout.trim() : undefined;
}

/** What a command prints. It must succeed. */
export function result(program: string, args: string[], env?: Env): string {
  const options = { cwd: root, env: { ...process.env, ...env }, encoding: "utf8", maxBuffer: Infinity } as const;
  const { status, error, stdout, stderr } = spawnSync(program, args, options);
  if (status !== 0) throw new Failure(`\`${[program, ...args].join(" ")}\` failed:\n${error ?? stderr}`);
  return stdout.trim();
}

/** Gives `use` a new folder, and removes it afterwards. */
export async function inScratch<T>(use: (folder: string) => T | Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "starwright-"));
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The path of the first of these programs that is installed. */
export function which(...programs: string[]): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return programs.flatMap((program) => folders.map((folder) => join(folder, program))).find(isExecutable);
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function npmTool(name: string): string {
  return join(root, "node_modules/.bin", name);
}
