// The three ways to weigh a part of a model.

import { bytes, count, exact } from "weigh/format.js";
import { chosen } from "weigh/state.js";
import { switcher } from "weigh/widgets.js";

/** @typedef {{id: "parameters" | "active" | "bytes", label: string, whole: string, short: (value: number) => string, long: (value: number) => string}} Measure */

/** @type {Measure[]} */
const MEASURES = [
  { id: "parameters", label: "Parameters", whole: "Of the backbone", short: count, long: exact },
  { id: "active", label: "Active", whole: "Of the active", short: count, long: exact },
  { id: "bytes", label: "Bytes", whole: "Of all bytes", short: bytes, long: bytes },
];

export const currentMeasure = () => chosen("measure", MEASURES, ({ id }) => id) ?? MEASURES[0];

export const measureSwitcher = () =>
  switcher(
    "Measure",
    "measure",
    MEASURES.map(({ id, label }) => [id, label]),
    currentMeasure().id,
  );
