// The page of `weigh eval --html` and `weigh pick --html`.

import { html } from "weigh/dom.js";
import { bytes, divergence, exact, percent } from "weigh/format.js";
import { scatterPlot } from "weigh/scatter.js";
import { masthead, mount, pageData } from "weigh/shell.js";
import { card, figures, notices, table, verdict } from "weigh/widgets.js";

/** @import { Candidate, Quality, Results } from "weigh/types.js" */

/** @type {Results} */
const results = pageData();
const candidates = results.candidates.toSorted((a, b) => a.bytes - b.bytes);
const winner = candidates.find(({ source }) => source === results.chosen);

/** @param {number | null} share */
const agreement = (share) => (share === null ? "–" : percent(share, 1));

function header() {
  const { baseline, tokens, context } = results;
  return html(
    "header",
    {},
    html("h1", {}, `Quants of ${baseline.label}`),
    html(
      "p",
      { class: "provenance" },
      `Against ${baseline.source} (${bytes(baseline.bytes)}) · ${exact(tokens)} tokens in contexts of ${exact(context)}`,
    ),
    winner &&
      figures([
        ["Chosen", winner.label, results.device ? `for ${results.device.name}` : "the lightest that passes"],
        ["Size", bytes(winner.bytes), `${percent(winner.bytes, baseline.bytes)} of the baseline`],
        [
          "KL divergence",
          winner.kld ? divergence(winner.kld.mean) : "–",
          `at most ${results.thresholds.max_kld} passes`,
        ],
        ["Same top token", agreement(winner.top1_agreement), "as the baseline predicts"],
      ]),
    notices([!winner && "No candidate was chosen.", ...results.warnings]),
  );
}

/** @param {Candidate} candidate */
function outcome(candidate) {
  if (candidate.error || !candidate.kld) return verdict("tight", "not measured");
  return candidate.passes
    ? verdict("yes", candidate === winner ? "chosen" : "passes")
    : verdict("no", "fails");
}

/** @param {Candidate} candidate */
const nameCell = ({ label, source, weight_error_only: isPartial }) =>
  html("b", { title: source }, label, isPartial && "*");

function candidateTable() {
  const titles = [
    "Size",
    "KL divergence",
    "Interval",
    "99th percentile",
    "Same top token",
    "Perplexity ratio",
  ];
  const lines = candidates.map((candidate) => {
    const { kld } = candidate;
    return [
      nameCell(candidate),
      outcome(candidate),
      bytes(candidate.bytes),
      ...(kld
        ? [divergence(kld.mean), `${divergence(kld.low)} – ${divergence(kld.high)}`, divergence(kld.p99)]
        : ["–", "–", "–"]),
      agreement(candidate.top1_agreement),
      candidate.perplexity_ratio?.toFixed(4) ?? "–",
    ];
  });
  const reasons = candidates.flatMap(({ label, error, failures }) =>
    [...(error ? [error] : []), ...failures].map((reason) =>
      html("li", {}, html("b", {}, `${label}:`), ` ${reason}`),
    ),
  );
  return card(
    "Candidates",
    candidates.some((candidate) => candidate.weight_error_only) &&
      "* Only the error in the weights was measured.",
    table(
      "Candidates",
      [
        { title: "Candidate", class: "whole" },
        { title: "Verdict" },
        ...titles.map((title) => ({ title, class: "number" })),
      ],
      lines,
    ),
    reasons.length > 0 && html("ul", { class: "sentences" }, reasons),
  );
}

/** @param {Quality | undefined} slice */
function sliceCell(slice) {
  if (!slice?.kld) return "–";
  const { mean, low, high } = slice.kld;
  const title = `${divergence(low)} – ${divergence(high)}; same top token ${agreement(slice.top1_agreement)}`;
  return html("span", { title }, slice.passes ? divergence(mean) : verdict("no", divergence(mean)));
}

function sliceTable() {
  const slices = candidates.map((candidate) => new Map(Object.entries(candidate.slices ?? {})));
  const names = [...new Set(slices.flatMap((byName) => [...byName.keys()]))];
  return (
    names.length > 0 &&
    card(
      "Slices",
      `KL divergence on each kind of text. A slice passes up to ${results.thresholds.max_slice_kld}.`,
      table(
        "Slices",
        [
          { title: "Slice", class: "whole" },
          ...candidates.map((candidate) => ({ title: nameCell(candidate), class: "number" })),
        ],
        names.map((name) => [name, ...slices.map((byName) => sliceCell(byName.get(name)))]),
      ),
    )
  );
}

mount(() => [
  masthead(),
  header(),
  html(
    "main",
    { tabindex: -1 },
    card(
      "Size against quality",
      "KL divergence is how far a quant's predictions stray from the baseline's. Down and to the left is better.",
      scatterPlot(results),
    ),
    candidateTable(),
    sliceTable(),
  ),
]);
