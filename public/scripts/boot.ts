import init from "starwright-app";
import "./theme.ts";

if ("static" in document.documentElement.dataset && !location.hash) {
  // The site's start page is one folder up.
  location.replace("../");
} else {
  init({ module_or_path: new URL("app.wasm", import.meta.url).href }).catch((error: unknown) => {
    document.body.textContent = `The designer could not start: ${error}`;
    throw error;
  });
}
