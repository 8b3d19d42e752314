import { spawnSync } from "node:child_process";
import { copyFileSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { designerFolder, root } from "../../scripts/paths.ts";
import { designer, expect, test } from "../support/index.ts";

const unpacked = (file: string) => join(process.env.STARWRIGHT_PACKAGE ?? "", file);

test.use({ example: true });

test("the package loads the example, and serves both modules of the designer", async ({ page, project }) => {
  expect(project.cli("run").status).toBe(0);
  expect(project.query("SELECT count(*) > 1000 AS loaded FROM dw.fact_sales")).toEqual(["loaded", "true"]);

  const [ui, later] = [designer(page), page.waitForResponse("**/assets/split_later.wasm")];
  await page.goto("/interfaces/fact_sales");
  await ui.targetColumn("amount").click();
  expect((await later).status()).toBe(200);
  await expect(page.locator(".cm-editor")).toContainText("l.quantity * l.price");
  await expect(ui.preview.locator("tbody tr").first()).toBeVisible({ timeout: 45_000 });
  await page.getByRole("link", { name: "SQL", exact: true }).click();
  await expect(page.getByRole("group", { name: "SQL" })).toContainText("fact_sales");
  await page.goto("/runs/1");
  await expect(page.getByRole("main")).toContainText("dim_customer");
});

test("the binary needs nothing of the checkout or the builder's", async ({ project }) => {
  const binary = readFileSync(unpacked("starwright"));
  const inside = [join(designerFolder("release"), "assets/app.wasm.br"), join(root, "examples/retail/make_data.sql")];
  for (const file of inside) expect(binary.includes(readFileSync(file)), file).toBe(true);

  const start = (name: string) => spawnSync(project.path(name), ["--version"], { env: {}, encoding: "utf8" });
  symlinkSync(unpacked("starwright"), project.path("linked"));
  expect(start("linked").stdout).toMatch(/^starwright \d/);
  if (process.platform === "linux") {
    // So the library that it runs with is the package's.
    copyFileSync(unpacked("starwright"), project.path("alone"));
    expect(start("alone").stderr).toContain("libduckdb.so");
  }
});

test("the package has the licences of what it bundles", () => {
  const text = readFileSync(unpacked("THIRD-PARTY-LICENSES.txt"), "utf8");
  const parts = ["DuckDB", "zstd,", "axum", "rustls", "leptos", "@codemirror/view", "@fontsource-variable/inter"];
  for (const name of parts) expect(text.includes(`\n${name} `), name).toBe(true);
  const terms = [
    "Stichting DuckDB Foundation",
    "SIL OPEN FONT LICENSE",
    "Marijn Haverbeke",
    "Unicode, Inc.",
    "Jason Evans",
  ];
  for (const words of terms) expect(text.includes(words), words).toBe(true);
  expect(readFileSync(unpacked("LICENSE"), "utf8")).toContain("Apache License");
});
