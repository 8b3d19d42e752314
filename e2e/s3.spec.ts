import { startObjectStore } from "../scripts/databases.ts";
import { audit } from "./support/audit.ts";
import { designer, expect, test } from "./support/index.ts";

let store: Awaited<ReturnType<typeof startObjectStore>>;

test.use({ viewport: { width: 1280, height: 720 } });

test.beforeAll(async () => {
  test.setTimeout(600_000);
  store = await startObjectStore();
  Object.assign(process.env, store.env, { AWS_ENDPOINT_URL_S3: store.endpoint, AWS_EC2_METADATA_DISABLED: "true" });
});

test.afterAll(() => store?.stop());

test("a model in S3 is made, reversed and previewed", async ({ page, project }) => {
  const [ui, main, slow] = [designer(page), page.getByRole("main"), { timeout: 60_000 }];
  const replies: string[] = [];
  page.on("response", async (reply) => {
    if (/\/api\/(?!events)/.test(reply.url())) replies.push(await reply.text().catch(() => ""));
  });
  project.write("data/towns.csv", "id,town\n1,Lyon\n2,Tartu\n");
  project.cli("reverse", "files", "towns");
  project.cli("export", "files.towns", "s3://lake/landing/places.parquet");
  await page.goto("/");
  await ui.button("Add model").click();
  await page.getByLabel("Kind of model").selectOption("Files in S3");
  await page.getByRole("textbox", { name: "Name of the new" }).fill("landing");
  await ui.button("Create").click();
  await expect(main).toContainText("an address is needed");

  const address = async (text: string) => {
    await ui.field("Address").fill(text);
    await ui.field("Address").press("Enter");
  };
  await address("s3://id:s3cret@lake/landing");
  await expect(page.getByText("no secret belongs in a project's files")).toBeVisible();
  await address("s3://lake/landing");
  await page.getByLabel("Credentials").selectOption("None: a public bucket");
  await expect(main).toContainText("AccessDenied", slow);
  await page.getByLabel("Credentials").selectOption("Also the machine's role");
  await expect(ui.button("Reverse places.parquet")).toBeVisible(slow);
  await audit(page, "s3");
  await ui.button("Reverse places.parquet").click();
  await page.getByRole("link", { name: "places" }).first().click();
  await expect(main).toContainText("Tartu", slow);
  await expect(page.getByText("Edit rows")).toHaveCount(0);
  await page.getByRole("link", { name: "Settings and variables" }).click();
  await ui.button("Add context").click();
  await page.getByLabel("Credentials of landing").selectOption("None: a public bucket");
  await page.getByLabel("Its storage").selectOption("DuckLake, with a SQLite catalogue");
  await ui.field("Folder or S3 prefix of its lake").fill("s3://lake/dw");
  await ui.field("Folder or S3 prefix of its lake").press("Enter");
  await ui.field("AWS profile of the lake").fill("loader");
  await ui.field("AWS profile of the lake").press("Enter");
  await audit(page, "s3-context");
  await ui.save();
  expect(project.read("starwright.yaml")).toMatch(/profile: loader.*credentials: anonymous/s);
  expect(project.read("models/landing.yaml")).toBe("files: s3://lake/landing\ns3:\n  credentials: metadata\n");
  expect(replies.join()).not.toContain("s3cret");
});
