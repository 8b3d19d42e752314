import { defineConfig } from "@playwright/test";
import usual from "../playwright.config.ts";

/** These need a package, so `./x package --check` runs them and `./x e2e` doesn't. */
export default defineConfig(usual, { testMatch: "*.check.ts" });
