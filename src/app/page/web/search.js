// Finds the tensors that some words ask for, inside folded rows too.

import { groupLook } from "weigh/palette.js";
import { narrowed } from "weigh/rows.js";
import { includes } from "weigh/runs.js";

/** @import { Model, Row } from "weigh/types.js" */

const NUMBER_MARK = "\0"; // names arrive with their control characters escaped
const LAYER_WORD = /^(layer|block)s?$/;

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
function matching(row, text) {
  const template = row.parts.join(NUMBER_MARK).toLowerCase();
  for (let start = 0; start < template.length; start++) {
    const found = matchAt(row, template, start, text);
    if (found) return found;
  }
  return null;
}

/** What the table shows of a row beside its name. @param {Row} row */
const labelsOf = (row) =>
  [row.type, row.group, `${row.group}:`, groupLook(row.group).label, ...(row.stored ?? [])].map((label) =>
    label.toLowerCase(),
  );

/** The axis that a word names, as "expert" does in "experts.7"; -1 if there is none. @param {Row} row @param {string} word */
function axisOf(row, word) {
  if (LAYER_WORD.test(word) && row.stack !== undefined) return 0;
  const wordBefore = (/** @type {number} */ axis) =>
    /([a-z]+)[^a-z]*$/.exec(row.parts[axis].toLowerCase())?.[1];
  return row.axes.findIndex((_, axis) => [word, `${word}s`].includes(wordBefore(axis) ?? ""));
}

/** Experts that are stored as one tensor have no axis. @param {Row} row @param {string} word */
const holdsAllExperts = (row, word) =>
  /^experts?$/.test(word) && row.group === "experts" && axisOf(row, word) < 0;

/** @param {Model} model @param {Row} row @param {string} word @param {number} number */
function numbered(model, row, word, number) {
  if (holdsAllExperts(row, word)) return number < model.architecture.experts ? row : [];
  const axis = axisOf(row, word);
  return axis >= 0 && includes(row.axes[axis], number) ? narrowed(row, axis, number) : [];
}

/**
 * Each word must be in the name or be a label. A label may have several words, and a number belongs to the
 * word before it.
 * @param {Model} model @param {string} search
 */
export function found(model, search) {
  const labels = new Set(model.tensors.flatMap(labelsOf));
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  let rows = model.tensors;
  while (words.length > 0) {
    const [word, next = ""] = words;
    const length = [4, 3, 2].find(
      (most) => most <= words.length && labels.has(words.slice(0, most).join(" ")),
    );
    const isCounted =
      /^\d+$/.test(next) && model.tensors.some((row) => axisOf(row, word) >= 0 || holdsAllExperts(row, word));
    const phrase = words.splice(0, length ?? (isCounted ? 2 : 1)).join(" ");
    rows = rows.flatMap((row) => {
      if (length) return labelsOf(row).includes(phrase) ? row : [];
      if (isCounted) return numbered(model, row, word, Number(next));
      const isLabel = labelsOf(row).includes(word) || row.type.toLowerCase().split(" ").includes(word);
      return isLabel ? row : (matching(row, word) ?? []);
    });
  }
  return rows;
}
