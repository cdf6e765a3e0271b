// Names, narrows and adds up rows of tensors.

import { GROUP_ORDER } from "weigh/palette.js";
import { describeRuns, includes, sizeOf } from "weigh/runs.js";

/** @import { Model, Row } from "weigh/types.js" */
/** @typedef {{parameters: number, active: number, bytes: number, tensors: number}} Tally */

const NUMBER_MARK = "\0"; // names arrive with their control characters escaped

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
export const narrowed = (row, axis, number) => ({ ...row, axes: row.axes.with(axis, [[number, number, 1]]) });

/** @param {Row} row @param {string} template @param {number} start @param {string} text */
function matchAt(row, template, start, text) {
  let axis = -1;
  for (let at = start; text !== ""; at++) {
    if (template[at] !== NUMBER_MARK) {
      if (template[at] !== text[0]) return null;
      text = text.slice(1);
      continue;
    }
    axis = axis < 0 ? template.slice(0, at).split(NUMBER_MARK).length - 1 : axis + 1;
    const number = /^(\d+|\*)/.exec(text)?.[0];
    if (number === undefined || (number !== "*" && !includes(row.axes[axis], Number(number)))) return null;
    if (number !== "*") row = narrowed(row, axis, Number(number));
    text = text.slice(number.length);
  }
  return row;
}

/**
 * The part of a row whose names hold `text`, in which a number is a whole one and "*" is any.
 * @param {Row} row @param {string} text in lower case
 */
export function matching(row, text) {
  const template = row.parts.join(NUMBER_MARK).toLowerCase();
  for (let start = 0; start < template.length; start++) {
    const found = matchAt(row, template, start, text);
    if (found) return found;
  }
  return null;
}
