// One block opened: its groups with the arithmetic behind them, its experts, and its tensors.

import { html } from "weigh/dom.js";
import { bytes, capitalised, count, exact, percent } from "weigh/format.js";
import { groupLook } from "weigh/palette.js";
import { byGroup, tally } from "weigh/rows.js";
import { columnsOf, tensorTable } from "weigh/tensor-table.js";
import { bar, card, swatch, table } from "weigh/widgets.js";

/** @import { Block } from "weigh/blocks.js" */
/** @import { Model, Product } from "weigh/types.js" */

const MOST_EXPERT_CELLS = 2048;

/** @param {Product[]} products */
function sumOfProducts(products) {
  /** @param {Product} product */
  const factors = (product) =>
    product.flatMap(([number, meaning], i) => [
      i > 0 && " × ",
      html("span", { class: "factor" }, String(number), meaning && html("small", {}, ` ${meaning}`)),
    ]);
  return products.flatMap((product, i) => [
    i > 0 && " ",
    html("span", { class: "product" }, i > 0 && "+ ", factors(product)),
  ]);
}

/** @param {Block} block */
function groupTable(block) {
  const whole = tally(block.rows);
  const rows = byGroup(block.rows).map(({ group, rows: members }) => {
    const { label, colour, purpose } = groupLook(group);
    const sum = tally(members);
    return [
      html("span", { title: purpose }, swatch(colour, label)),
      sumOfProducts(block.arithmetic[group] ?? []),
      exact(sum.parameters),
      bytes(sum.bytes),
      percent(sum.parameters, whole.parameters),
      bar(sum.parameters, whole.parameters, colour),
    ];
  });
  const columns = [
    { title: "Group", class: "whole" },
    { title: "Arithmetic", class: "arithmetic" },
    { title: "Parameters", class: "number" },
    { title: "Bytes", class: "number" },
    { title: block.kind ? "Of this layer" : "Of this block", class: "number optional" },
    { title: "", class: "gauge optional" },
  ];
  return table("Groups", columns, rows, ["Total", "", exact(whole.parameters), bytes(whole.bytes), "", ""]);
}

/** @param {Model} model @param {Block} block */
function expertGrid(model, block) {
  const { experts, experts_used: used } = model.architecture;
  const routed = tally(block.rows.filter((row) => row.group === "experts"));
  if (routed.parameters === 0 || used === 0 || used > experts || experts > MOST_EXPERT_CELLS) return null;
  // Scattered, lest they look like a fixed set.
  const scatter = (/** @type {number} */ cell) =>
    ((cell + 1) ** 2 * 0.618034 + (block.index ?? 0) * 0.381966) % 1;
  const cells = Array.from({ length: experts }, (_, cell) => cell);
  const lit = new Set(cells.toSorted((a, b) => scatter(a) - scatter(b)).slice(0, used));
  const columns = Math.min(experts, experts > 128 ? 32 : 16);
  return html(
    "figure",
    { class: "experts" },
    html(
      "div",
      { role: "img", "aria-label": `${used} of ${experts} experts`, style: `--columns:${columns}` },
      cells.map((cell) => html("i", { class: lit.has(cell) ? "paint orange" : "idle" })),
    ),
    html(
      "figcaption",
      {},
      html("b", {}, `${used} of ${experts} experts`),
      ` work on each token: ${count(routed.active)} of ${count(routed.parameters)} parameters. The router chooses anew each time.`,
    ),
  );
}

/** @param {Block} block */
function describe({ id, kind }) {
  if (!kind) return groupLook(id).purpose;
  const heads = kind.heads ? `, ${kind.heads} query heads and ${kind.kv_heads} for keys and values` : "";
  const window = kind.window ? `, in a window of ${exact(kind.window)} tokens` : "";
  if (kind.mixer === "linear attention") return `Linear attention. ${groupLook("linear_attention").purpose}`;
  return kind.mixer === "unknown" ? "" : `${capitalised(kind.mixer)}${heads}${window}.`;
}

/** @param {Model} model @param {Block} block */
export function blockPanel(model, block) {
  const ordered = byGroup(block.rows).flatMap(({ rows }) =>
    rows.toSorted((a, b) => tally([b]).bytes - tally([a]).bytes),
  );
  return card(
    block.label,
    describe(block),
    html("div", { class: "anatomy" }, groupTable(block), expertGrid(model, block)),
    html("h3", {}, "Tensors"),
    tensorTable(columnsOf(model), ordered),
  );
}
