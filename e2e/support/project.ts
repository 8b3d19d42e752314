import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { serverBinary } from "../../scripts/paths.ts";

export const binary = process.env.STARWRIGHT_BINARY || serverBinary("debug");

const PATIENCE = 60_000;

export type Outcome = { status: number | null; stdout: string; stderr: string };

/** A project folder, as a user with an editor and a terminal sees it. */
export class Project {
  /** Milliseconds that a command may take. */
  patience = PATIENCE;

  constructor(readonly dir: string) {}

  path(file: string): string {
    return join(this.dir, file);
  }

  exists(file: string): boolean {
    return existsSync(this.path(file));
  }

  read(file: string): string {
    return readFileSync(this.path(file), "utf8");
  }

  /** By renaming, since a server that is watching could otherwise see the file empty. */
  write(file: string, contents: string | Uint8Array): void {
    mkdirSync(dirname(this.path(file)), { recursive: true });
    const partial = `${this.dir}.partial`;
    writeFileSync(partial, contents);
    renameSync(partial, this.path(file));
  }

  /** Runs a command on this project, whether it succeeds or not. */
  cli(...args: string[]): Outcome {
    return starwright([...args, "--project", this.dir], this.patience);
  }

  /** The rows of a query as CSV lines, header first. */
  query(sql: string): string[] {
    return succeeded(this.cli("query", sql, "--format", "csv"))
      .trimEnd()
      .split(/\r?\n/);
  }
}

export function initProject(dir: string, example: boolean): Project {
  succeeded(starwright(["init", dir, ...(example ? ["--example"] : [])]));
  return new Project(dir);
}

function starwright(args: string[], timeout = PATIENCE): Outcome {
  const { error, status, stdout, stderr } = spawnSync(binary, args, { encoding: "utf8", timeout });
  if (error) throw error;
  return { status, stdout, stderr };
}

function succeeded({ status, stdout, stderr }: Outcome): string {
  if (status !== 0) throw new Error(`starwright exited with ${status}:\n${stdout}${stderr}`);
  return stdout;
}
