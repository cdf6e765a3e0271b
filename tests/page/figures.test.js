// What the page shows, against what the other commands print with --json.

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertShort, goTo, json, open, press, readTable, weigh, whole, writePage } from "./harness.js";

weigh("quantize", "dense", "--to", "Q4_K_M", "-o", "quantized.gguf");
const SOURCES = ["dense", "hybrid", "quantized.gguf"];
const path = writePage(...SOURCES);

const LABELS = { mlp: "MLP", mtp: "MTP", norm: "Norms" };
const labelOf = (group) => LABELS[group] ?? group[0].toUpperCase() + group.slice(1).replace("_", " ");
const byLabel = (groups, figure) =>
  Object.fromEntries(Object.entries(groups).map(([group, tally]) => [labelOf(group), tally[figure]]));
const column = (lines, key, title) =>
  Object.fromEntries(lines.map((line) => [line[key], whole(line[title])]));
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const workOut = (text) =>
  sum(text.split("+").map((product) => product.match(/\d+/g).reduce((a, b) => a * b, 1)));

for (const [index, source] of SOURCES.entries()) {
  const census = json("inspect", source);
  async function openModel(t, view) {
    const page = await open(t, path);
    await page.getByLabel("Model", { exact: true }).selectOption({ index });
    await goTo(page, view);
    return page;
  }

  test(`${source}: the header and every layer`, async (t) => {
    const page = await openModel(t, "Stack");
    const [backbone, exactBackbone, active, , size] = await page.locator("header dd").allTextContents();
    assert.equal(whole(exactBackbone), census.parameters.backbone);
    assertShort(backbone, census.parameters.backbone);
    assertShort(active, census.parameters.active);
    assertShort(size, census.bytes);
    assert.match(
      await page.locator(".provenance").textContent(),
      new RegExp(`^${source} .* read \\d{4}-\\d\\d-\\d\\d$`),
    );

    assert.equal(await page.locator(".stack .layer").count(), census.layers.length);
    for (const layer of census.layers) {
      await page.getByRole("button", { name: `Layer ${layer.index}: ${layer.kind}` }).click();
      const groups = await readTable(page, "Groups");
      assert.deepEqual(column(groups, "Group", "Parameters"), byLabel(layer.groups, "parameters"));
      for (const line of groups) {
        assert.equal(workOut(line.Arithmetic), whole(line.Parameters));
        assertShort(line.Bytes, byLabel(layer.groups, "bytes")[line.Group]);
      }
      const tensors = await readTable(page, "Tensors");
      const stored = json("inspect", source, "--layer", String(layer.index)).layer_weights;
      assert.equal(sum(tensors.map((line) => whole(line.Count))), stored.length);
      for (const line of tensors) {
        const weight = stored.find(({ name }) => name === line.Tensor.replace(/\{(\d+)–\d+\}/, "$1"));
        assert.deepEqual(
          [line.Type, line.Shape, whole(line.Parameters)],
          [weight.type, weight.shape.join(" × "), weight.parameters * whole(line.Count)],
        );
      }
    }
    await page.getByRole("button", { name: "Output head" }).click();
    assert.equal(
      whole((await readTable(page, "Groups"))[0].Parameters),
      census.groups.output_head.parameters,
    );
  });

  test(`${source}: shares in each measure, and the tiles' areas`, async (t) => {
    const page = await openModel(t, "Shares");
    const parameters = byLabel(census.groups, "parameters");
    assert.deepEqual(column(await readTable(page, "Shares"), "Part", "Parameters"), parameters);
    const areas = await page
      .locator(".treemap")
      .first()
      .locator(".tile")
      .evaluateAll((tiles) =>
        tiles.map(({ title, style }) => [
          title.split(":")[0],
          (parseFloat(style.width) * parseFloat(style.height)) / 1e4,
        ]),
      );
    assert.equal(areas.length, Object.keys(parameters).length);
    for (const [label, area] of areas)
      assert.ok(Math.abs(area - parameters[label] / census.parameters.total) < 1e-4, label);

    await press(page, "Active");
    assert.equal(
      sum((await readTable(page, "Shares")).map((line) => whole(line.Active))),
      census.parameters.active,
    );
    await press(page, "Bytes");
    for (const line of await readTable(page, "Shares"))
      assertShort(line.Bytes, byLabel(census.groups, "bytes")[line.Part]);
  });

  test(`${source}: the formula and the tensor table`, async (t) => {
    const page = await openModel(t, "Formula");
    const lines = await page.locator("main tbody tr").count();
    assert.equal(lines, Object.keys(census.formula.groups).length);
    assert.equal(lines > 0, source !== "quantized.gguf");
    if (lines > 0)
      assert.deepEqual(
        column(await readTable(page, "Formula"), "Group", "Formula"),
        byLabel(census.formula.groups, "formula"),
      );
    await goTo(page, "Tensors");
    const tensors = await readTable(page, "Tensors");
    assert.equal(sum(tensors.map((line) => whole(line.Count))), census.tensor_count);
    assert.equal(sum(tensors.map((line) => whole(line.Parameters))), census.parameters.total);
  });
}

test("a hybrid shows its rhythm, its experts at work, and MTP apart", async (t) => {
  const page = await open(t, path, "model=hybrid");
  const colours = await page
    .locator(".layer i:first-child")
    .evaluateAll((all) => all.map((top) => getComputedStyle(top).backgroundColor));
  assert.equal(colours.map((colour) => (colour === colours[0] ? "l" : "F")).join(""), "lllFlllFlllF");
  const experts = (await readTable(page, "Groups")).find((line) => line.Group === "Experts");
  assert.equal(experts.Arithmetic, "3 matrices × 1024 hidden × 512 width × 96 experts");
  assert.deepEqual(
    [await page.locator(".experts .orange").count(), await page.locator(".experts i").count()],
    [7, 96],
  );
  assert.deepEqual(await page.locator(".apart button").allTextContents(), ["MTP 2.10M"]);
});

test("a quantized file is coloured by bits, until groups are asked for", async (t) => {
  const page = await open(t, path, "model=quantized&view=shares&group=mlp");
  const colours = () =>
    page
      .locator(".tile i")
      .evaluateAll((all) => new Set(all.map((i) => getComputedStyle(i).backgroundColor)).size);
  assert.deepEqual(await page.locator(".legend .swatch").allTextContents(), ["4–5 bits", "6–8 bits"]);
  assert.equal(await colours(), 2);
  await press(page, "Group");
  assert.equal(await colours(), 1);
});

test("two models stand side by side", async (t) => {
  const page = await open(t, path, "view=compare");
  await page.getByLabel("Compare with").selectOption("quantized");
  await press(page, "Bytes");
  const [a, b] = ["dense", "quantized.gguf"].map((source) =>
    byLabel(json("inspect", source).groups, "bytes"),
  );
  const lines = await readTable(page, "Groups");
  assert.equal(lines.length, Object.keys(a).length);
  for (const line of lines) {
    assertShort(line.dense, a[line.Group]);
    assertShort(line.quantized, b[line.Group]);
    assertShort(line.Ratio.replace("×", "").replace("same", "1"), b[line.Group] / a[line.Group]);
  }
});

const PLANS = [
  ["qwen3-8b", "llama.cpp", "RTX 3060", "1", "32768", "f16"],
  ["qwen3-8b", "mlx", "M1 16GB", "1", "8192", "q8_0"],
  ["gemma-3-27b", "vllm", "H100", "1", "131072", "fp8"],
  ["gemma-3-27b", "vllm", "A100 80GB", "1", "131072", "f16"],
  ["qwen3-next-80b-a3b", "vllm", "L40S", "4", "65536", "f16"],
  ["qwen3.6-35b-a3b", "llama.cpp", "M3 Max 36GB", "1", "262144", "q4_0"],
  ["llama-3.1-405b", "llama.cpp", "T4", "2", "2048", "f16"],
  ["hybrid", "llama.cpp", "RTX 4060", "1", "131072", "q8_0"],
  ["quantized.gguf", "llama.cpp", "RTX 4090", "1", "512", "f16"],
];

for (const [source, runtime, gpu, gpus, context, cache] of PLANS) {
  test(`fit: ${source} on ${gpus} x ${gpu} in ${runtime}`, async (t) => {
    const page = await open(t, writePage(source), "view=fit");
    await press(page, runtime);
    await page.getByLabel("Card").selectOption(gpu);
    if (gpus !== "1") await press(page, gpus);
    await page.getByLabel("Context").selectOption(context);
    await press(page, cache);

    const plan = json(
      "fit",
      source,
      "--runtime",
      runtime,
      "--gpu",
      gpu,
      "--gpus",
      gpus,
      "-c",
      context,
      "--kv-type",
      cache,
    );
    const shown = await page
      .locator(".plan")
      .evaluateAll((all) => all.map((row) => [...row.children].map((cell) => cell.textContent)));
    assert.ok(shown.length > 0);
    for (const [quant, , , used, verdict] of shown) {
      const option = plan.options.find((other) => other.quant === quant);
      assert.equal(used, `${(option.device_bytes / 2 ** 30).toFixed(2)} GiB`);
      assert.equal(verdict, { yes: "fits", tight: "tight", no: "too big" }[option.verdict]);
    }
    const commands = await page.locator(".command code").allTextContents();
    assert.deepEqual(json(...commands.pop().split(" ").slice(1)), plan);
    assert.deepEqual(commands, plan.commands);
    assert.equal(
      await page.locator("h2").last().textContent(),
      plan.recommended ? `Recommended: ${plan.recommended}` : "Nothing fits",
    );
  });
}
