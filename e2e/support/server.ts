import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { binary, type Project } from "./project.ts";

const START_LIMIT_MS = 30_000;
const STOP_LIMIT_MS = 3_000;

export type Server = { url: string; stderr(): string; stop(): Promise<void> };

export async function serve(project: Project, port = "0", args: string[] = []): Promise<Server> {
  const child = spawn(binary, ["serve", "--project", project.dir, "--port", port, ...args]);
  let stderr = "";
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  child.on("error", (error) => {
    stderr += error.message;
  });
  const closed = new Promise<void>((resolve) => child.on("close", () => resolve()));
  const killAfter = (ms: number) => setTimeout(() => child.kill("SIGKILL"), ms);

  async function stop(): Promise<void> {
    const limit = killAfter(STOP_LIMIT_MS);
    child.kill("SIGTERM");
    await closed;
    clearTimeout(limit);
  }

  const limit = killAfter(START_LIMIT_MS);
  const firstLine = new Promise<string>((resolve) => createInterface(child.stdout).once("line", resolve));
  const line = (await Promise.race([firstLine, closed])) ?? "";
  clearTimeout(limit);

  const url = line.match(/http:\/\/127\.0\.0\.1:\d+/)?.[0];
  if (!url) {
    await stop();
    throw new Error(`starwright serve printed no URL:\n${line}\n${stderr}`);
  }
  return { url, stderr: () => stderr, stop };
}
