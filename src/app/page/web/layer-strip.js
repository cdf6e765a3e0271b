// A row of layers. The top of each shows how it mixes tokens, and the bottom its feed-forward part.

import { feedForwardOf } from "weigh/blocks.js";
import { html } from "weigh/dom.js";
import { capitalised } from "weigh/format.js";
import { groupLook, mixerColour, precisionLook } from "weigh/palette.js";
import { bitsOf, tally } from "weigh/rows.js";

/** @import { Layer } from "weigh/blocks.js" */

const MOST_COLUMNS = 128;
const MOST_TICKS = 12;

/** @param {Layer} layer */
function looksOf(layer) {
  const { mixer } = layer.kind;
  const feedForward = feedForwardOf(layer);
  const top = mixer !== "feed-forward only" && {
    label: mixer === "unknown" ? "Unknown kind" : capitalised(mixer),
    colour: mixerColour(mixer),
  };
  const bottom = feedForward && {
    label: feedForward === "mlp" ? "Dense MLP" : "Mixture of experts",
    colour: groupLook(feedForward).colour,
  };
  return { top, bottom };
}

/** @param {Layer} layer @param {boolean} withBits */
export function layerPaint(layer, withBits) {
  const { top, bottom } = looksOf(layer);
  return [
    [top, bottom].map((look) => html("i", { class: `paint ${look ? look.colour : "absent"}` })),
    withBits && html("i", { class: `paint thin ${precisionLook(bitsOf(tally(layer.rows))).colour}` }),
    layer.rows.some((row) => row.group === "other") && html("i", { class: "paint thin red" }),
  ];
}

/** @param {Layer[]} layers */
export function layerLegend(layers) {
  const looks = layers.map(looksOf);
  /** @type {Map<string, {colour: string, layers: number}>} */
  const kinds = new Map();
  const unknown = layers.map(
    ({ rows }) =>
      rows.some((row) => row.group === "other") && { label: "With unknown tensors", colour: "red" },
  );
  for (const look of [...looks.map(({ top }) => top), ...looks.map(({ bottom }) => bottom), ...unknown]) {
    if (look)
      kinds.set(look.label, { colour: look.colour, layers: (kinds.get(look.label)?.layers ?? 0) + 1 });
  }
  return [...kinds].map(([label, kind]) => ({ label: `${label} × ${kind.layers}`, colour: kind.colour }));
}

/** @param {Layer[]} layers @param {(layer: Layer) => HTMLElement} draw @param {number} places for which there is room */
export function layerStrip(layers, draw, places = layers.length) {
  const columns = Math.min(places, MOST_COLUMNS);
  const tickEvery = columns <= MOST_TICKS ? 1 : 4 * Math.ceil(columns / MOST_TICKS / 4);
  const cells = layers.map((layer) => {
    const cell = draw(layer);
    if (layer.index % tickEvery === 0) cell.dataset.tick = String(layer.index);
    return cell;
  });
  return html("div", { class: "strip", style: `--columns:${columns}` }, cells);
}
