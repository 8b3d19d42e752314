import init from "starwright-app";

init({ module_or_path: "/assets/app.wasm" }).catch((error: unknown) => {
  document.body.textContent = `The designer could not start: ${error}`;
  throw error;
});
