// What the page shows, against what the other commands print with --json.

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertShort, goTo, json, open, press, readTable, show, weigh, whole, writePage } from "./harness.js";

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

test("both models are drawn on one scale", async (t) => {
  const page = await open(t, path, "view=compare&with=hybrid");
  const widths = (selector) =>
    page.locator(selector).evaluateAll((all) => all.map((one) => one.getBoundingClientRect().width));
  const [small, large] = ["dense", "hybrid"].map(
    (source) => json("inspect", source).groups.attention.parameters,
  );
  const bars = await page
    .getByRole("row", { name: /^Attention/ })
    .locator(".bar i")
    .evaluateAll((all) => all.map((bar) => parseFloat(bar.style.width)));
  assert.ok(Math.abs(bars[0] / bars[1] / (small / large) - 1) < 1e-3, String(bars));
  const layers = await widths(".portraits .layer");
  assert.equal(layers.length, 8 + 12);
  assert.ok(Math.max(...layers) - Math.min(...layers) < 1, String(layers));
});

test("the experts' share of the backbone is on the first screen, and each share says of what", async (t) => {
  const name = "qwen3.8-2.4t-a95b";
  const page = await open(t, writePage(name, "hybrid"));
  for (const model of [name, "hybrid"]) {
    const { groups, parameters } = json("inspect", model);
    const share = `${((100 * groups.experts.parameters) / parameters.backbone).toFixed(1)}%`;
    await show(page, { model });
    const figure = page.locator(".figures > div").last();
    assert.equal(await figure.textContent(), `In experts${share}of the backbone`);
    assert.ok((await figure.boundingBox()).y < 300);
    assert.ok("Of this layer" in (await readTable(page, "Groups"))[0]);
    await goTo(page, "Shares");
    assert.equal((await readTable(page, "Shares"))[0]["Of the backbone"], share);
  }
  assert.equal(
    (await readTable(page, "Shares")).find((line) => line.Part === "MTP")["Of the backbone"],
    "apart",
  );
});
