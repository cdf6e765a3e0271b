// Folded names, files and the search.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { folder, json, open, readTable, whole, writePage } from "./harness.js";

const path = writePage("hybrid", "gptq", "irregular");
const readJson = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));

async function search(page, words) {
  await page.getByRole("searchbox").fill(words);
  return readTable(page, "Tensors");
}

/** Reads "1,3,…9,12–14" as a person does. */
function expand(text) {
  const numbers = [];
  for (const piece of text.split(",")) {
    const [first, last = first] = piece.match(/\d+/g).map(Number);
    const step = piece.startsWith("…") ? numbers.at(-1) - numbers.at(-2) : 1;
    for (let next = piece.startsWith("…") ? numbers.at(-1) + step : first; next <= last; next += step)
      numbers.push(next);
  }
  return numbers;
}

test("expanding a folded name gives its set of layers back", async (t) => {
  const lines = await readTable(await open(t, path, "model=irregular&view=tensors"), "Tensors");
  const shown = lines.map(({ Tensor }) => /layers\.\{?([^.}]+)\}?\.(\w+)$/.exec(Tensor));
  assert.ok(shown.some(([, layers]) => layers.includes("…")));
  assert.deepEqual(
    Object.fromEntries(shown.map(([, layers, name]) => [name, expand(layers)])),
    readJson("irregular/sets.json"),
  );
});

test("a packed weight shows its stored names, and the files that the index gives for them", async (t) => {
  const page = await open(t, path, "model=gptq&view=tensors");
  const index = Object.entries(readJson("gptq/model.safetensors.index.json").weight_map);
  const filesOf = (line) => line.File.match(/model-\d+-of-\d+\.safetensors/g);
  for (const layer of ["", ...Array(6).keys()]) {
    const lines = await search(page, layer === "" ? "_proj" : `_proj layer ${layer}`);
    assert.equal(lines.length, 7);
    for (const line of lines) {
      const pattern = new RegExp(line.Tensor.replace(/\{.*\}/, "\\d").replace(/weight$/, ""));
      const stored = index.filter(([name]) => pattern.test(name));
      assert.deepEqual(line["Stored as"].split(", ").sort(), ["qweight", "qzeros", "scales"]);
      assert.deepEqual(filesOf(line), [...new Set(stored.map(([, file]) => file))].sort());
    }
  }
  const [{ Type }] = await search(page, "qweight");
  assert.match(Type, / /);
  assert.equal((await search(page, Type)).length, 7);
});

test("a number belongs to the word before it, and groups are found as they are shown", async (t) => {
  const page = await open(t, path, "view=tensors");
  const { tensors } = json("inspect", "hybrid", "--tensors");
  for (const [words, pattern] of [
    ["expert 7 layer 3", /layers\.3\.mlp\.experts\.7\./],
    ["Layer 7 Experts 3 down", /layers\.7\.mlp\.experts\.3\.down/],
    ["layer 12", /^$/],
    ["Linear attention", /linear_attn/],
    ["output head", /lm_head/],
    ["Shared expert layer 0", /layers\.0\..*shared_expert/],
  ]) {
    const counts = (await search(page, words)).map((line) => whole(line.Count));
    assert.equal(
      counts.reduce((a, b) => a + b, 0),
      tensors.filter(({ name }) => pattern.test(name)).length,
      words,
    );
  }
});
