// A treemap that zooms from groups to tensors to layers.

import { layerId } from "weigh/blocks.js";
import { html } from "weigh/dom.js";
import { exact, percent } from "weigh/format.js";
import { currentMeasure, measureSwitcher } from "weigh/measures.js";
import { groupLook, precisionLegend, precisionLook } from "weigh/palette.js";
import { bitsOf, byGroup, isBackbone, isQuantized, narrowed, shortNameOf, tally } from "weigh/rows.js";
import { describeRuns, numbersOf } from "weigh/runs.js";
import { IS_NARROW } from "weigh/shell.js";
import { chosen } from "weigh/state.js";
import { squarify } from "weigh/treemap.js";
import { bar, card, legend, link, swatch, switcher, table } from "weigh/widgets.js";

/** @import { Measure } from "weigh/measures.js" */
/** @import { Changes } from "weigh/state.js" */
/** @import { Box } from "weigh/treemap.js" */
/** @import { Model, Row } from "weigh/types.js" */
/** @typedef {{label: string, note?: string, rows: Row[], zoom?: Changes}} Part */
/** @typedef {Part & {value: number}} Share */
/** @typedef {{measure: Measure, byBits: boolean, whole: number}} Look the whole is the backbone, unless bytes are measured */

const MOST_PARTS = 200;
const DOMINANT_SHARE = 0.8;

/** The way from the whole model to the part that is zoomed into, and what that consists of. @param {Model} model */
function zoomed(model) {
  /** @type {Part[]} */
  const trail = [{ label: "Whole model", rows: model.tensors, zoom: { group: null, row: null } }];
  /** @type {Part[]} */
  const groups = byGroup(model.tensors).map(({ group, rows }) => ({
    label: groupLook(group).label,
    rows,
    zoom: { group, row: null },
  }));
  const group = chosen("group", groups, ({ rows }) => rows[0].group);
  if (!group) return { trail, parts: groups };

  const members = group.rows.map((row, index) => ({
    label: shortNameOf(row),
    note: row.stack === undefined ? row.type : `${row.type}, layer ${describeRuns(row.axes[0])}`,
    rows: [row],
    zoom: row.stack === undefined ? undefined : { row: index },
  }));
  const member = chosen("row", members, ({ zoom }) => zoom?.row ?? "");
  const row = member?.rows[0];
  const stack = row?.stack;
  if (!member || !row || stack === undefined) return { trail: [...trail, group], parts: members };

  const layers = [...numbersOf(row.axes[0])].map((index) => ({
    label: `Layer ${index}`,
    rows: [narrowed(row, 0, index)],
    zoom: { view: "stack", block: layerId(model, stack, index) },
  }));
  return { trail: [...trail, group, member], parts: layers };
}

/** @param {Part[]} parts @param {Measure} measure @returns {Share[]} */
function largestFirst(parts, measure) {
  const weighed = (/** @type {Part} */ part) => ({ ...part, value: tally(part.rows)[measure.id] });
  const largest = (/** @type {Share} */ a, /** @type {Share} */ b) => b.value - a.value;
  const shares = parts.map(weighed).sort(largest);
  const rest = shares.splice(MOST_PARTS);
  if (rest.length > 0)
    shares.push(weighed({ label: `${exact(rest.length)} more`, rows: rest.flatMap(({ rows }) => rows) }));
  return shares.sort(largest);
}

/** @param {Row[]} rows @param {Look} look */
const colourOf = (rows, { byBits }) =>
  (byBits ? precisionLook(bitsOf(tally(rows))) : groupLook(rows[0].group)).colour;

/** @param {Share} share @param {Look} look */
const shareOf = ({ rows, value }, { measure, whole }) =>
  measure.id !== "bytes" && !rows.some(isBackbone) ? "apart" : percent(value, whole);

/** @param {Box} box */
const placed = ({ x, y, width, height }) =>
  `left:${100 * x}%;top:${100 * y}%;width:${100 * width}%;height:${100 * height}%`;

/** @param {Share} share @param {Box} box @param {number} aspect @param {Look} look */
function tile(share, box, aspect, look) {
  const inner = largestFirst(
    share.rows.map((row) => ({ label: "", rows: [row] })),
    look.measure,
  ).filter(({ value }) => value > 0);
  const innerBoxes = squarify(
    inner.map(({ value }) => value),
    (aspect * box.width) / box.height,
  );
  const figure = `${look.measure.short(share.value)} · ${shareOf(share, look)}`;
  // The list below is the way in for the keyboard, as it has the tiles that are too small to see.
  const attributes = {
    class: `tile ${colourOf(share.rows, look)}`,
    style: placed(box),
    title: `${share.label}: ${figure}`,
    tabindex: -1,
  };
  const content = [
    inner.map(({ rows }, i) =>
      html("i", { class: `paint ${colourOf(rows, look)}`, style: placed(innerBoxes[i]) }),
    ),
    html("span", {}, html("b", {}, share.label), figure),
  ];
  return share.zoom ? link(share.zoom, attributes, content) : html("div", attributes, content);
}

/** @param {Share[]} shares @param {number} aspect @param {string} caption @param {Look} look */
function treemap(shares, aspect, caption, look) {
  const boxes = squarify(
    shares.map(({ value }) => value),
    aspect,
  );
  return html(
    "figure",
    { style: `flex:${aspect} 1 0` },
    html(
      "div",
      { class: `treemap ${look.byBits ? "by-bits" : ""}`, style: `aspect-ratio:${aspect}` },
      shares.map((share, i) => tile(share, boxes[i], aspect, look)),
    ),
    html("figcaption", {}, caption),
  );
}

/** Where one part dwarfs the others, they are drawn again without it. @param {Share[]} shares @param {Look} look */
function treemaps(shares, look) {
  const visible = shares.filter(({ value }) => value > 0);
  if (visible.length === 0)
    return html("p", { class: "remark" }, "Nothing here counts towards this measure.");
  const total = visible.reduce((sum, { value }) => sum + value, 0);
  const [largest, ...others] = visible;
  const isSplit = largest.value > DOMINANT_SHARE * total && others.length > 1;
  const aspect = IS_NARROW.matches || isSplit ? 1.4 : 2.8;
  return html(
    "div",
    { class: "treemaps" },
    treemap(visible, aspect, `All ${look.measure.short(total)}`, look),
    isSplit &&
      treemap(others, aspect, `The other ${look.measure.short(total - largest.value)}, enlarged`, look),
  );
}

/** @param {Share[]} shares @param {Look} look */
function shareTable(shares, look) {
  const columns = [
    { title: "Part" },
    { title: "", class: "aside optional" },
    { title: look.measure.label, class: "number" },
    { title: look.measure.whole, class: "number" },
    { title: "", class: "gauge optional" },
  ];
  const lines = shares.map(({ label, note, rows, zoom, value }) => [
    swatch(colourOf(rows, look), zoom ? link(zoom, {}, label) : label),
    note ?? (zoom?.group ? groupLook(rows[0].group).purpose : ""),
    look.measure.long(value),
    shareOf({ label, rows, value }, look),
    bar(value, shares[0].value, colourOf(rows, look)),
  ]);
  return table("Shares", columns, lines);
}

/** @param {Model} model */
export function sharesView(model) {
  const measure = currentMeasure();
  const colouring = isQuantized(model) ? (chosen("colour", ["group", "bits"]) ?? "bits") : null;
  const whole = tally(measure.id === "bytes" ? model.tensors : model.tensors.filter(isBackbone))[measure.id];
  const look = { measure, byBits: colouring === "bits", whole };
  const { trail, parts } = zoomed(model);
  const shares = largestFirst(parts, measure);
  const crumbs = trail.map(({ label, zoom }, i) =>
    zoom && i + 1 < trail.length ? link(zoom, {}, label) : html("b", {}, label),
  );
  return card(
    "Shares",
    "Area is in proportion. Choose a part to zoom in.",
    html(
      "div",
      { class: "controls" },
      measureSwitcher(),
      colouring &&
        switcher(
          "Colour by",
          "colour",
          [
            ["bits", "Bits per weight"],
            ["group", "Group"],
          ],
          colouring,
        ),
      html(
        "nav",
        { class: "trail", "aria-label": "Zoom" },
        crumbs.map((crumb) => html("span", {}, crumb)),
      ),
    ),
    treemaps(shares, look),
    look.byBits && legend(precisionLegend(trail[trail.length - 1].rows.map(bitsOf))),
    shareTable(shares, look),
  );
}
