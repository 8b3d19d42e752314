// Follows duckdb-wasm's own worker in one file. That one leaves a failed download unhandled, and never answers.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  postMessage({ failure: String(event.reason?.message ?? event.reason) });
});
