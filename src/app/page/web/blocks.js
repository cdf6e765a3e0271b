// Sorts a model's tensors into the blocks that the stack shows.

import { groupLook } from "weigh/palette.js";
import { byGroup, narrowed } from "weigh/rows.js";
import { numbersOf } from "weigh/runs.js";

/** @import { Arithmetic, LayerKind, Model, Row } from "weigh/types.js" */
/**
 * @typedef {object} Block
 * @property {string} id
 * @property {string} label
 * @property {Row[]} rows
 * @property {Arithmetic} arithmetic
 * @property {LayerKind} [kind]
 * @property {number} [index]
 */
/** @typedef {Block & {kind: LayerKind, index: number}} Layer */

const SET_APART = ["mtp", "vision", "audio", "other"];

/** A layer's id is its number, where that tells it from the others. @param {Model} model @param {string} stack @param {number} index */
export const layerId = (model, stack, index) =>
  stack === model.layers[0].stack ? String(index) : `${stack}.${index}`;

/** @param {Model} model @returns {Layer[][]} */
function stacksOf(model) {
  /** @type {Map<string, Map<number, Layer>>} */
  const stacks = new Map();
  for (const kind of model.layers) {
    const layers = stacks.get(kind.stack) ?? new Map();
    stacks.set(kind.stack, layers);
    for (const index of numbersOf(kind.indices)) {
      const id = layerId(model, kind.stack, index);
      layers.set(index, { id, label: `Layer ${index}`, rows: [], arithmetic: kind.arithmetic, kind, index });
    }
  }
  for (const row of model.tensors) {
    if (row.stack === undefined) continue;
    for (const index of numbersOf(row.axes[0]))
      stacks
        .get(row.stack)
        ?.get(index)
        ?.rows.push(narrowed(row, 0, index));
  }
  return [...stacks.values()].map((layers) => [...layers.values()].sort((a, b) => a.index - b.index));
}

/** Every tensor is in exactly one block. @param {Model} model */
export function blocksOf(model) {
  /** @type {Block[]} */
  const outside = byGroup(model.tensors.filter((row) => row.stack === undefined)).map(({ group, rows }) => ({
    id: group,
    label: group === "norm" ? "Norm" : groupLook(group).label,
    rows,
    arithmetic: model.arithmetic,
  }));
  return {
    before: outside.filter(({ id }) => id === "embedding"),
    stacks: stacksOf(model),
    after: outside.filter(({ id }) => id !== "embedding" && !SET_APART.includes(id)),
    apart: outside.filter(({ id }) => SET_APART.includes(id)),
  };
}

/** The group that does most of a layer's work after mixing tokens. @param {Layer} layer */
export const feedForwardOf = (layer) =>
  ["experts", "mlp"].find((group) => layer.rows.some((row) => row.group === group));
