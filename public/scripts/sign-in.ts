// The server shows this page at /sign-in, and in place of any other page to a browser that isn't signed in.

const field = document.getElementById("token") as HTMLInputElement;
const why = document.getElementById("why") as HTMLElement;

async function signIn(token: string): Promise<void> {
  why.textContent = "";
  try {
    const headers = { "content-type": "application/json" };
    const reply = await fetch("/api/session", { method: "POST", headers, body: JSON.stringify({ token }) });
    if (!reply.ok) why.textContent = (await reply.json()).message;
    else if (location.pathname === "/sign-in") location.replace("/");
    else location.reload();
  } catch {
    why.textContent = "The server can't be reached.";
  }
  field.select();
}

/** A link's token comes after `#`, which no proxy logs, and is taken out of the address at once. */
function followLink(): void {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  void signIn(token);
}

field.form?.addEventListener("submit", (event) => {
  event.preventDefault();
  void signIn(field.value);
});
addEventListener("hashchange", followLink);
field.focus();
followLink();
