// Starts the system's Chromium.

import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

export const launchChromium = () =>
  chromium.launch({ executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim() });
