// Names, narrows and adds up rows of tensors.

import { GROUP_ORDER } from "weigh/palette.js";
import { describeRuns, numbersOf, sizeOf } from "weigh/runs.js";

/** @import { Model, Row } from "weigh/types.js" */
/** @typedef {{parameters: number, active: number, bytes: number, tensors: number}} Tally */

/** @param {Row} row */
export const nameOf = (row) =>
  row.axes.reduce((name, runs, i) => name + describeRuns(runs) + row.parts[i + 1], row.parts[0]);

/** Without the layer and the ".weight" that nearly all share. @param {Row} row */
export function shortNameOf(row) {
  const inner =
    row.stack === undefined ? row : { ...row, parts: row.parts.slice(1), axes: row.axes.slice(1) };
  return (
    nameOf(inner)
      .replace(/^\./, "")
      .replace(/\.weight$/, "") || nameOf(row)
  );
}

/** @param {Row[]} rows @returns {Tally} */
export function tally(rows) {
  const sum = { parameters: 0, active: 0, bytes: 0, tensors: 0 };
  for (const row of rows) {
    const tensors = row.axes.reduce((product, runs) => product * sizeOf(runs), 1);
    sum.parameters += tensors * row.parameters;
    sum.active += tensors * row.active;
    sum.bytes += tensors * row.bytes;
    sum.tensors += tensors;
  }
  return sum;
}

/** Bits per weight; null where there are no parameters. @param {{parameters: number, bytes: number}} figures */
export const bitsOf = ({ parameters, bytes }) => (parameters === 0 ? null : (8 * bytes) / parameters);

/** @param {Row} row */
export const isBackbone = (row) => !["mtp", "vision", "audio"].includes(row.group);

/** @param {Model} model */
export const isQuantized = (model) => model.tensors.some((row) => (bitsOf(row) ?? 16) < 16);

/** @param {Row[]} rows */
export function byGroup(rows) {
  const present = new Set(rows.map((row) => row.group));
  return [...new Set([...GROUP_ORDER, ...present])]
    .filter((group) => present.has(group))
    .map((group) => ({ group, rows: rows.filter((row) => row.group === group) }));
}

/** @param {Row} row @param {number} axis @param {number} number @returns {Row} */
export const narrowed = (row, axis, number) => ({
  ...row,
  whole: row.whole ?? row,
  axes: row.axes.with(axis, [[number, number, 1]]),
});

/** The indices of the files that hold a row's tensors, in ascending order. @param {Row} row */
export function filesOf(row) {
  const { axes, files = [] } = row.whole ?? row;
  let positions = [0];
  for (const [axis, runs] of axes.entries()) {
    const wanted = new Set(numbersOf(row.axes[axis]));
    const offsets = [...numbersOf(runs)].flatMap((number, offset) => (wanted.has(number) ? offset : []));
    const size = sizeOf(runs);
    positions = positions.flatMap((position) => offsets.map((offset) => position * size + offset));
  }
  /** @type {Set<number>} */
  const found = new Set();
  let [next, end] = [0, 0];
  for (const [tensors, ...indices] of files) {
    end += tensors;
    if (positions[next] < end) for (const index of indices) found.add(index);
    while (positions[next] < end) next++;
  }
  return [...found].sort((a, b) => a - b);
}
