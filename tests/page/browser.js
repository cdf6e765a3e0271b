// Starts the system's browsers.

import { execSync } from "node:child_process";
import { chromium, firefox } from "playwright-core";

const pathOf = (names) =>
  execSync(names.map((name) => `command -v ${name}`).join(" || "), { encoding: "utf8" }).trim();

export const launchChromium = () => chromium.launch({ executablePath: pathOf(["chromium"]) });

/** This channel drives a stock Firefox. Playwright 1.66 sends it a command that release 153 lacks. */
export const launchFirefox = () =>
  firefox.launch({
    channel: "moz-firefox",
    // It is dark throughout, since no single page can be told so.
    firefoxUserPrefs: { "layout.css.prefers-color-scheme.content-override": 0 },
    executablePath: pathOf(["firefox-esr", "firefox"]),
  });
