// Prints, as JSON, the milliseconds that a page takes to appear, and then that its slowest view takes.

import { pathToFileURL } from "node:url";

import { launchChromium } from "../tests/page/browser.js";

const RUNS = 5;

// A timer set inside a frame's callback runs once that frame is painted.
async function timeInPage() {
  const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  await painted();
  const load = performance.now();
  let slowestView = 0;
  for (let tab = 0; tab < document.querySelectorAll(".tabs a").length; tab++) {
    const start = performance.now();
    document.querySelectorAll(".tabs a")[tab].click();
    await painted();
    slowestView = Math.max(slowestView, performance.now() - start);
  }
  return { load, slowestView, drawn: document.querySelector("main h2") !== null };
}

const browser = await launchChromium();
const runs = [];
for (let run = 0; run < RUNS; run++) {
  const page = await browser.newPage();
  await page.goto(pathToFileURL(process.argv[2]).href);
  runs.push(await page.evaluate(timeInPage));
  await page.close();
}
await browser.close();
if (!runs.every(({ drawn }) => drawn)) throw new Error("The page drew nothing.");
const median = (figure) => runs.map((run) => run[figure]).sort((a, b) => a - b)[RUNS >> 1];
console.log(JSON.stringify({ load: median("load"), slowest_view: median("slowestView") }));
