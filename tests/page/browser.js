// Starts the system's browsers.

import { execSync } from "node:child_process";
import { chromium, firefox } from "playwright-core";

const pathOf = (names) =>
  execSync(names.map((name) => `command -v ${name}`).join(" || "), { encoding: "utf8" }).trim();

export const launchChromium = () => chromium.launch({ executablePath: pathOf(["chromium"]) });

/** This channel drives a stock Firefox. */
export const launchFirefox = () =>
  firefox.launch({ channel: "moz-firefox", executablePath: pathOf(["firefox-esr", "firefox"]) });
