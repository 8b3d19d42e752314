import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base, expect } from "@playwright/test";
import { initProject, type Project } from "./project.ts";
import { type Server, serve } from "./server.ts";

export { designer, MEMBERS, PROPERTIES, writeEntity } from "./designer.ts";
export { drag } from "./drag.ts";
export { carried } from "./files.ts";
export { expect, type Project };

type Fixtures = {
  /** `test.use({ example: true })` starts from the example project instead of an empty one. */
  example: boolean;
  /** More arguments for `serve`, with spaces between. */
  serveWith: string;
  /** Starting DuckDB in the browser is half of a short test's work. With `false`, it is forever about to start. */
  previews: boolean;
  project: Project;
  server: Server;
};

/** Each test has its own project and server, which `page.goto("/")` opens. */
export const test = base.extend<Fixtures>({
  example: [false, { option: true }],
  serveWith: ["", { option: true }],
  previews: [true, { option: true }],

  project: async ({ example }, use) => {
    const parent = mkdtempSync(join(tmpdir(), "starwright-"));
    try {
      await use(initProject(join(parent, "project"), example));
    } finally {
      rmSync(parent, { recursive: true, force: true });
    }
  },

  server: async ({ project, serveWith }, use, info) => {
    const server = await serve(project, "0", serveWith.split(" ").filter(Boolean));
    await use(server);
    await server.stop();
    if (server.stderr()) await info.attach("server stderr", { body: server.stderr() });
  },

  baseURL: ({ server }, use) => use(server.url),

  context: async ({ context, server, previews }, use) => {
    if (!previews)
      await context.addInitScript("Worker = class extends EventTarget { postMessage() {} terminate() {} }");
    const problems: string[] = [];
    context.on("weberror", (event) => problems.push(`page error: ${event.error().stack || event.error()}`));
    context.on("console", (message) => {
      // A panic's reason is only logged, and a request that the policy blocks may never be reported as one.
      const serious = /panicked at|Content Security Policy/.test(message.text());
      if (message.type() === "error" && serious) problems.push(message.text());
    });
    context.on("request", (request) => {
      const url = new URL(request.url());
      if (url.protocol !== "data:" && url.origin !== server.url) problems.push(`request to another host: ${url}`);
    });
    await use(context);
    expect(problems, "problems in the page").toEqual([]);
  },
});
