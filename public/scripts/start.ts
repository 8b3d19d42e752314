// The static site's start page. A link's fragment is meant for the page that opens links.
import "./theme.ts";

function passOn(): void {
  if (location.hash) location.replace(`shared/${location.hash}`);
}

passOn();
addEventListener("hashchange", passOn);
