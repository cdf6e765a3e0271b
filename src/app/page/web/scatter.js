// Plots each candidate's size against its KL divergence, which spans decades and so has a log scale.

import { html, svg } from "weigh/dom.js";
import { bytes, divergence } from "weigh/format.js";
import { IS_NARROW } from "weigh/shell.js";

/** @import { Box } from "weigh/treemap.js" */
/** @import { Candidate, Divergence, Results } from "weigh/types.js" */
/** @typedef {Candidate & {kld: Divergence, bytes: number}} Measured */
/** @typedef {{ticks: number[], place: (value: number) => number, last: number}} Scale */

const MARGIN = { left: 56, right: 28, top: 28, bottom: 28 };
const SMALLEST_DIVERGENCE = 1e-6;
const LETTER = { width: 7.5, height: 16 };

/** @param {number[]} sizes @param {number} width @returns {Scale} */
function sizeScale(sizes, width) {
  const [least, most] = [0.92 * Math.min(...sizes), 1.08 * Math.max(...sizes, 1)];
  const rough = (most - least) / Math.min(9, width / 70);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((multiple) => multiple * unit >= rough) ?? 10);
  const first = Math.ceil(least / step);
  return {
    ticks: Array.from({ length: Math.floor(most / step) - first + 1 }, (_, i) => (first + i) * step),
    place: (size) => MARGIN.left + ((size - least) / (most - least)) * (width - MARGIN.left - MARGIN.right),
    last: most,
  };
}

/** What is too small for the scale, such as zero, sits on its floor. @param {number[]} values @param {number} height @returns {Scale} */
function divergenceScale(values, height) {
  const exponents = values.map((value) => Math.log10(Math.max(value, SMALLEST_DIVERGENCE)));
  const least = Math.min(Math.min(...exponents) - 0.3, Math.floor(Math.max(...exponents)) - 1);
  const most = Math.max(...exponents) + 0.3;
  const span = height - MARGIN.top - MARGIN.bottom;
  return {
    ticks: Array.from({ length: Math.floor(most) - Math.ceil(least) + 1 }, (_, i) =>
      Number(`1e${Math.ceil(least) + i}`),
    ),
    place: (value) =>
      MARGIN.top + ((most - Math.log10(Math.max(value, 10 ** least))) / (most - least)) * span,
    last: 10 ** most,
  };
}

/** @param {Box} a @param {Box} b */
const overlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** The nearest free place beside a point, which is then taken. @param {string} text @param {number} x @param {number} y @param {Box[]} taken @param {number} plotWidth */
function label(text, x, y, taken, plotWidth) {
  const size = { width: LETTER.width * text.length, height: LETTER.height };
  const places = [0, -1, 1, -2, 2, -3, 3]
    .flatMap((line) =>
      [x + 12, x - 12 - size.width].map((left) => ({ ...size, x: left, y: y + (line - 0.5) * size.height })),
    )
    .filter((place) => place.x >= MARGIN.left && place.x + place.width <= plotWidth);
  const box = places.find((place) => !taken.some((other) => overlap(place, other))) ??
    places[0] ?? { ...size, x: 0, y };
  taken.push(box);
  const isLeft = box.x < x;
  return svg(
    "text",
    {
      class: "label",
      x: isLeft ? box.x + box.width : box.x,
      y: box.y + 12,
      "text-anchor": isLeft ? "end" : "start",
    },
    text,
  );
}

/** @param {Measured} candidate @param {Scale} across @param {Scale} up @param {boolean} isChosen */
function mark({ label: name, bytes: size, kld, passes }, across, up, isChosen) {
  const [x, y, top, bottom] = [across.place(size), up.place(kld.mean), up.place(kld.high), up.place(kld.low)];
  return svg(
    "g",
    { class: `point ${passes ? "passes" : "fails"}` },
    svg(
      "title",
      {},
      `${name}: ${bytes(size)}, ${divergence(kld.mean)} (${divergence(kld.low)} – ${divergence(kld.high)})`,
    ),
    svg("path", { class: "interval", d: `M${x} ${top}V${bottom}M${x - 4} ${top}h8M${x - 4} ${bottom}h8` }),
    isChosen && svg("circle", { class: "ring", cx: x, cy: y, r: 9 }),
    svg("circle", { class: "dot", cx: x, cy: y, r: 4 }),
  );
}

/** The axes, the two limits, and the corner that is within both. @param {Results} results @param {Scale} across @param {Scale} up @param {number} width @param {number} height */
function backdrop({ thresholds, device }, across, up, width, height) {
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const threshold = up.place(thresholds.max_kld);
  const limit = device ? Math.max(MARGIN.left, Math.min(across.place(device.limit_bytes), right)) : right;
  const isInSight = device && device.limit_bytes <= across.last;
  return [
    svg("rect", {
      class: "allowed",
      x: MARGIN.left,
      y: threshold,
      width: limit - MARGIN.left,
      height: bottom - threshold,
    }),
    up.ticks.flatMap((tick) => [
      svg("path", { class: "grid", d: `M${MARGIN.left} ${up.place(tick)}H${right}` }),
      svg(
        "text",
        { x: MARGIN.left - 6, y: up.place(tick) + 4, "text-anchor": "end" },
        tick < 1e-4 ? tick.toExponential() : String(tick),
      ),
    ]),
    across.ticks.map((tick) =>
      svg("text", { x: across.place(tick), y: height - 8, "text-anchor": "middle" }, bytes(tick)),
    ),
    svg("text", { x: 0, y: 14 }, IS_NARROW.matches ? "KLD" : "KL divergence"),
    svg("path", { class: "threshold", d: `M${MARGIN.left} ${threshold}H${right}` }),
    svg("text", { x: right, y: threshold - 6, "text-anchor": "end" }, `threshold ${thresholds.max_kld}`),
    isInSight && svg("path", { class: "card-limit", d: `M${limit} ${MARGIN.top - 6}V${bottom}` }),
    device &&
      svg(
        "text",
        { x: Math.max(limit, 100), y: 14, "text-anchor": limit > width / 2 ? "end" : "start" },
        `${device.name} holds ${bytes(device.limit_bytes)}${isInSight ? "" : " →"}`,
      ),
  ];
}

/** @param {Candidate} candidate @returns {candidate is Measured} */
export const isPlotted = (candidate) => candidate.kld !== null && candidate.bytes !== null;

/** There must be a candidate to plot. @param {Results} results */
export function scatterPlot(results) {
  const measured = results.candidates.filter(isPlotted);
  const [width, height] = IS_NARROW.matches ? [340, 340] : [1040, 420];
  const sizes = measured.map((candidate) => candidate.bytes);
  // A card with far more room would squeeze the points together.
  if (results.device && results.device.limit_bytes < 2 * Math.max(...sizes))
    sizes.push(results.device.limit_bytes);
  const across = sizeScale(sizes, width);
  const ends = measured.flatMap(({ kld }) => [kld.low > 0 ? kld.low : kld.mean, kld.high]);
  const up = divergenceScale([...ends, results.thresholds.max_kld], height);
  const taken = measured.map(({ bytes: size, kld }) => ({
    x: across.place(size) - 6,
    y: up.place(kld.mean) - 6,
    width: 12,
    height: 12,
  }));
  return html(
    "figure",
    {},
    svg(
      "svg",
      {
        class: "plot",
        viewBox: `0 0 ${width} ${height}`,
        role: "img",
        "aria-label": "Size against KL divergence",
      },
      backdrop(results, across, up, width, height),
      measured.map((candidate) => mark(candidate, across, up, candidate.source === results.chosen)),
      // From the right, so that of two close points the left one gets its label on the left.
      measured
        .toSorted((a, b) => b.bytes - a.bytes)
        .map(({ label: name, bytes: size, kld }) =>
          label(name, across.place(size), up.place(kld.mean), taken, width),
        ),
    ),
    html(
      "figcaption",
      {},
      "Filled points pass and hollow ones fail; the ring marks the choice, and the shading what is within the limits. Whiskers show the interval of the mean.",
    ),
  );
}
