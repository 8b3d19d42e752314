import { designer } from "./support/designer.ts";
import { expect, test } from "./support/index.ts";

test.use({ previews: false });

test("a column is marked as personal, and a person is erased once the dialog has listed what goes", async ({
  page,
  project,
}) => {
  project.write("data/people.csv", "id,email\n1,ann@example.org\n2,bo@example.org\n");
  project.write("models/files/people.yaml", "columns: {id: INTEGER, email: VARCHAR}\n");
  project.write(
    "models/dw/person.yaml",
    "columns:\n  id: INTEGER\n  email: VARCHAR\nconstraints:\n  pk: {primary_key: [id]}\n",
  );
  project.write(
    "interfaces/person.yaml",
    "target: dw.person\nsources: {p: files.people}\nmappings: {id: p.id, email: p.email}\nload: {strategy: merge}\n",
  );
  project.write("models/dw/mail.yaml", "columns: {address: VARCHAR}\n");
  project.write(
    "interfaces/mail.yaml",
    "target: dw.mail\nsources: {p: dw.person}\nmappings: {address: p.email}\nload: {strategy: replace}\n",
  );
  project.cli("run");
  const ui = designer(page);
  const emails = () => project.query("select id, email from dw.person order by id");
  await page.goto("/models/dw/person");
  const personal = page.getByRole("row", { name: "email" }).getByRole("checkbox", { name: "Personal" });
  await expect(personal).toBeVisible();
  await expect(ui.button("Erase a person…")).toBeHidden();
  await personal.check();
  await ui.button("Erase a person…").click();

  const dialog = page.getByRole("dialog", { name: "Erase a person from dw.person" });
  const [key, erase] = [dialog.getByLabel("id"), dialog.getByRole("button", { name: "Erase for good" })];
  await key.fill("9");
  await key.press("Enter");
  await expect(dialog).toContainText("nothing in the warehouse is about that member");
  await key.fill("2");
  await key.press("Enter");
  await expect(erase).toBeVisible();
  await key.fill("1");
  await expect(erase).toBeHidden();
  await dialog.getByRole("button", { name: "Show what it would touch" }).click();
  await expect(dialog.getByRole("row", { name: "dw.person 1 email" })).toBeVisible();
  await expect(dialog).toContainText("Not reached in dw.mail (address): no key");
  await expect(dialog).toContainText("of files.people, in data: email");
  expect(project.read("models/dw/person.yaml")).toContain("personal: true");
  expect(emails()).toEqual(["id,email", "1,ann@example.org", "2,bo@example.org"]);

  await erase.click();
  await expect(dialog).toContainText("The person is erased");
  expect(emails()).toEqual(["id,email", "1,", "2,bo@example.org"]);
  await dialog.getByRole("button", { name: "Close" }).click();
  const rows = page.getByRole("region", { name: "Data" });
  await expect(rows).toContainText("bo@example.org");
  await expect(rows).not.toContainText("ann@example.org");
});
