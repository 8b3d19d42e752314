import { deflateSync, inflateSync } from "node:zlib";
import type { Browser, Page } from "@playwright/test";
import { copyPlain } from "../scripts/dist.ts";
import { designerFolder } from "../scripts/paths.ts";
import { designer, expect, test, writeEntity } from "./support/index.ts";
import { serveFiles } from "./support/static.ts";

test.beforeEach(async ({ page, project }) => {
  writeEntity(project);
  await page.goto("/interfaces/entity");
});

async function share(page: Page, withRows: boolean): Promise<string> {
  const ui = designer(page);
  await ui.button("Share").click();
  await expect(page.getByLabel("Include sample rows")).not.toBeChecked();
  if (withRows) {
    await page.getByLabel("Include sample rows").check();
    await expect(page.getByText("can read these 7 rows")).toBeVisible();
  }
  await expect(ui.field("Link that contains the interface")).toHaveValue(/\/shared#v1\./);
  return ui.field("Link that contains the interface").inputValue();
}

const unpack = (link: string) => inflateSync(Buffer.from(link.split("#v1.")[1] ?? "", "base64url")).toString();
const pack = (text: string) => `/shared#v1.${deflateSync(text).toString("base64url")}`;

/** Someone else's browser. `strays` gathers errors, and requests for anything but the page and its assets. */
async function stranger(browser: Browser, link: string) {
  const [page, strays] = [await (await browser.newContext()).newPage(), [] as string[]];
  const own = new RegExp(`^${new URL(link).origin}/(shared|assets/)`);
  page.context().on("request", (request) => own.test(request.url()) || strays.push(request.url()));
  page.on("pageerror", (error) => strays.push(String(error)));
  await page.goto(link);
  return { page, strays, ui: designer(page) };
}

test("a link opens elsewhere without the API, and is added as an unsaved copy", async ({ page, browser, project }) => {
  for (const name of ["Save", "Run", "Share"]) await expect(page.getByRole("button", { name })).toHaveCount(1);
  const link = await share(page, false);
  await expect(designer(page).field("Address in this project")).toHaveValue(page.url());
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await designer(page).button("Copy link").click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(link);
  expect(unpack(link)).not.toContain("Paris");

  const { page: other, strays, ui } = await stranger(browser, link);
  await ui.targetColumn("name").click();
  await expect(other.getByRole("list", { name: "Comes from" })).toHaveText("files.members.name");
  await other.getByRole("link", { name: "Flow" }).click();
  await expect(other.getByRole("group", { name: "Flow of entity" })).toContainText("inner join");
  await other.getByRole("link", { name: "SQL" }).click();
  await other.reload();
  await expect(other.getByRole("group", { name: "SQL" })).toContainText("INSERT INTO", { timeout: 45_000 });
  expect(strays).toEqual([]);
  expect(await other.evaluate(() => localStorage.length)).toBe(0);

  await ui.button("Add to my project").click();
  await expect(other).toHaveURL(/\/interfaces\/entity_2$/);
  await expect(other.getByText("Unsaved", { exact: true })).toBeVisible();
  expect(project.exists("interfaces/entity_2.yaml")).toBe(false);
  await ui.save();
  expect(project.cli("run").status).toBe(0);
  expect(project.query("SELECT name FROM dw.entity_2 ORDER BY 1")).toEqual(["name", "Lyon", "Paris"]);
  await other.context().close();
});

test("a link with rows previews on a static copy", async ({ page, browser, project }) => {
  const plain = project.path("../plain");
  copyPlain(designerFolder(process.env.STARWRIGHT_BINARY ? "release" : "debug"), plain);
  const host = await serveFiles(plain);
  try {
    const link = `${host.url}/shared${new URL(await share(page, true)).hash}`;
    const { page: other, strays, ui } = await stranger(browser, link);
    await ui.expectRows(["1,Paris", "2,Lyon"]);
    await expect(other.getByRole("button", { name: /Add to my project|Save|Run|all rows/ })).toHaveCount(0);
    await expect(other.locator("meta[http-equiv]")).toHaveAttribute("content", /default-src 'self'/);
    await other.getByRole("link", { name: "SQL" }).click();
    await expect(other.getByRole("group", { name: "SQL" })).toContainText("INSERT INTO");
    expect(strays).toEqual([]);
    await other.context().close();
  } finally {
    host.stop();
  }
});

test("a bad link gets a plain message", async ({ page }) => {
  const link = await share(page, false);
  const cases = [
    [link.slice(0, -40), "cut off"],
    [link.replace("#v1.", "#v2."), "newer Starwright"],
    [pack(" ".repeat(9_000_000)), "8 MB unpacked"],
    [pack("[]"), "damaged"],
  ] as const;
  for (const [address, message] of cases) {
    await page.goto(address);
    await expect(page.getByRole("alert")).toContainText(message);
  }
});

test("markup in a link stays text, and its expressions read no file", async ({ page }) => {
  const markup = "<img src=x onerror=alert(1)>";
  const contents = unpack(await share(page, true)).replace("Paris", markup);
  await page.goto(pack(contents.replaceAll("dimension", "kind").replace("'Entity'", `'Entity' OR '${markup}' = ''`)));
  await designer(page).expectRows([`1,${markup}`, "2,Lyon"]);
  for (const tab of ["Flow", "SQL"]) {
    await page.getByRole("link", { name: tab, exact: true }).click();
    await expect(page.getByRole("group", { name: tab })).toContainText(markup);
    await expect(page.locator("img")).toHaveCount(0);
  }
  const asked: string[] = [];
  page.context().on("request", (request) => asked.push(request.url()));
  await page.goto(pack(contents.replace("name: m.name", "name: (SELECT content FROM read_text('/notes.txt'))")));
  await page.getByRole("link", { name: "SQL", exact: true }).click();
  await expect(page.getByRole("group", { name: "SQL" })).toContainText("subquer");
  expect(asked.filter((url) => url.includes("notes.txt"))).toEqual([]);
});
