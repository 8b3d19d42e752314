import { say } from "./shell.ts";

/** Runs the stages of a long command, and keeps their times. */
export class Stages {
  private readonly started = Date.now();
  private readonly lines: string[] = [];

  async run(name: string, work: () => Promise<unknown>): Promise<void> {
    say(name);
    const start = Date.now();
    let outcome = " (failed)";
    try {
      await work();
      outcome = "";
    } finally {
      this.lines.push(`${clock(start - this.started)} ${clock(Date.now() - start)}  ${name}${outcome}`);
    }
  }

  /** Lets them all end even if one fails, so that no process is left behind. */
  async together(stages: Record<string, () => Promise<unknown>>): Promise<void> {
    const outcomes = await Promise.allSettled(Object.entries(stages).map(([name, work]) => this.run(name, work)));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  report(): void {
    const total = `${clock(0)} ${clock(Date.now() - this.started)}  in all`;
    say(["the stages' times", "  from   took", ...this.lines, total].join("\n"));
  }
}

function clock(milliseconds: number): string {
  const seconds = Math.round(milliseconds / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`.padStart(6);
}
