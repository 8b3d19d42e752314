// Here and not in the app, so that the page doesn't show the other theme while the app downloads.
try {
  const theme = localStorage.getItem("starwright.theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // A browser may forbid storage, and then the system's theme applies.
}
