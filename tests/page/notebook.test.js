// The page in a sandboxed frame, as the Python package hands it to a notebook.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { goTo, open, writePage } from "./harness.js";

test("links and the keyboard work inside the frame, and leave the notebook's address alone", async (t) => {
  const path = writePage("hybrid");
  const framed = readFileSync(path, "utf8").replace("<title>", '<base href="about:srcdoc"><title>');
  const escaped = framed.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
  const frame = `<iframe sandbox="allow-scripts" width="1200" height="800" srcdoc="${escaped}"></iframe>`;
  writeFileSync(path, `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">${frame}`);
  const notebook = await open(t, path);
  const page = notebook.frameLocator("iframe");
  await goTo(page, "Tensors");
  await page.getByRole("searchbox").fill("router");
  await page.getByText("mlp.gate.weight").first().waitFor();
  await goTo(page, "Shares");
  await page.locator(".treemap").last().getByTitle("Router").click();
  assert.match(notebook.frames()[1].url(), /^about:srcdoc#.*view=shares.*router/i);
  assert.equal(new URL(notebook.url()).hash, "");
});
