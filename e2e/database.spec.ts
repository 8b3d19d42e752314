import { runSql, startDatabase } from "../scripts/databases.ts";
import { audit } from "./support/audit.ts";
import { designer, drag, expect, test } from "./support/index.ts";

const SCRIPT = `CREATE TABLE members (id int PRIMARY KEY, member varchar(20) NOT NULL);
CREATE TABLE links (member_id int PRIMARY KEY REFERENCES members, parent varchar(20));
CREATE TABLE audit_log (line text);
CREATE VIEW outline AS SELECT member, parent FROM members JOIN links ON member_id = id;
COMMENT ON TABLE members IS 'Entities of the group';
COMMENT ON TABLE links IS 'Parents of entities';
COMMENT ON VIEW outline IS 'Entities with their parents';
INSERT INTO members VALUES (1, 'Paris'), (2, 'France'), (3, 'World'), (4, 'Lyon');
INSERT INTO links VALUES (1, 'France'), (2, 'World'), (3, NULL), (4, 'France');`;

const TREE = `columns:
  member: {type: VARCHAR, role: natural_key}
  parent: {type: VARCHAR, role: parent}
  path: {type: VARCHAR, role: path}
`;

let database: Awaited<ReturnType<typeof startDatabase>>;

test.use({ viewport: { width: 1280, height: 720 } });
test.setTimeout(300_000);

test.beforeAll(async () => {
  test.setTimeout(600_000);
  database = await startDatabase("postgres");
  runSql(database, "postgres", SCRIPT);
  process.env.STARWRIGHT_EXTENSIONS = database.extensions;
  process.env.PLANNING_URL = `${database.url}/postgres`;
  process.env.WRONG_URL = `${database.url.replace("s3cret", "s3cret-wrong")}/postgres`;
});

test.afterAll(() => database?.stop());

test("a hierarchy from a PostgreSQL view equals one from a dragged join", async ({ page, project }) => {
  const [ui, main, slow] = [designer(page), page.getByRole("main"), { timeout: 60_000 }];
  const replies: string[] = [];
  page.on("response", async (reply) => {
    if (/\/api\/(?!events)/.test(reply.url())) replies.push(await reply.text().catch(() => ""));
  });
  for (const name of ["from_view", "from_join"]) project.write(`models/dw/${name}.yaml`, TREE);
  await page.goto("/");
  await ui.button("Add model").click();
  await page.getByLabel("Kind of model").selectOption("PostgreSQL");
  await page.getByRole("textbox", { name: "Name of the new" }).fill("crm");
  await ui.button("Create").click();
  await expect(main).toContainText("CRM_URL is not set", slow);

  const variable = async (text: string) => {
    await ui.field("Environment variable").fill(text);
    await ui.button("Test").click();
  };
  await variable(process.env.PLANNING_URL ?? "");
  await expect(page.getByText("no secret belongs in a project's files")).toBeVisible();
  await expect(ui.field("Environment variable")).toHaveValue("CRM_URL");
  await variable("WRONG_URL");
  await expect(main).toContainText("password authentication failed", slow);
  await audit(page, "refused");
  await variable("PLANNING_URL");
  await expect(main).toContainText(/Connected to PostgreSQL [\d.]+: 3 tables and 1 view in public/, slow);
  await page.getByLabel("Search tables and views").fill("entities");
  await expect(ui.button("Reverse audit_log")).toHaveCount(0);
  await ui.button("Reverse all listed").click();
  await expect(main).toContainText("crm.outline is added", slow);
  await ui.save();
  await audit(page, "connected");
  expect(project.read("models/crm/links.yaml")).toContain("to: crm.members");

  const load = async (name: string, wire: () => Promise<void>) => {
    await ui.create("Add interface", name);
    await drag(page, ui.datastore(`dw.${name}`), ui.target);
    await wire();
    await ui.button("Auto-map").click();
    await page.getByRole("link", { name: "Load", exact: true }).click();
    await page.getByRole("radio", { name: /^Hierarchy/ }).check();
    await ui.button("Run").click();
    await expect(page.getByText("succeeded").first()).toBeVisible(slow);
    return project.query(`SELECT path FROM dw.${name} ORDER BY path`).slice(1);
  };
  const fromView = await load("from_view", async () => {
    await ui.addSource("crm.outline", 240, 50);
    await ui.source("outline").click();
    await ui.expectRows(["Paris,France", "France,World", "World,null", "Lyon,France"]);
  });
  const fromJoin = await load("from_join", async () => {
    await ui.addSource("crm.members", 140, 40);
    await ui.addSource("crm.links", 140, 200);
    await drag(page, ui.column("members.id"), ui.column("links.member_id"));
  });
  expect(fromView).toEqual(["World", "World/France", "World/France/Lyon", "World/France/Paris"]);
  expect(fromJoin).toEqual(fromView);

  await page.getByRole("link", { name: "Flow", exact: true }).click();
  await expect(main.locator("text", { hasText: "runs in PostgreSQL" })).toHaveCount(2);
  await audit(page, "flow");
  await page.getByRole("link", { name: "SQL", exact: true }).click();
  await expect(main).toContainText('FROM "public"."links"', slow);

  runSql(database, "postgres", "ALTER TABLE members ADD currency char(3)");
  await ui.datastore("crm.members").click();
  await ui.button("Reverse again").click();
  await expect(page.getByText("column currency VARCHAR(3) is new")).toBeVisible(slow);
  await audit(page, "again");
  expect(replies.join()).toContain("password authentication failed");
  expect(replies.join()).not.toContain("s3cret");
});
