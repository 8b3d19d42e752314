import init from "starwright-app";
import "./theme.ts";

// The static site's start page is one folder up.
if ("static" in document.documentElement.dataset && !location.hash) location.replace("../");

init({ module_or_path: new URL("app.wasm", import.meta.url).href }).catch((error: unknown) => {
  document.body.textContent = `The designer could not start: ${error}`;
  throw error;
});
