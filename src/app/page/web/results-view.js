// What `weigh eval` or `weigh pick` has measured.

import { html } from "weigh/dom.js";
import { bytes, divergence, exact, percent } from "weigh/format.js";
import { isPlotted, scatterPlot } from "weigh/scatter.js";
import { card, command, figures, notices, table, verdict } from "weigh/widgets.js";

/** @import { Candidate, PassRate, Quality, Results } from "weigh/types.js" */

/** @param {number | null} share */
const agreement = (share) => (share === null ? "–" : percent(share, 1));

/** Each that some candidate has a figure for is shown. @type {[string, (candidate: Candidate) => string | null | undefined][]} */
const FIGURES = [
  ["Size", ({ bytes: size }) => (size === null ? null : bytes(size))],
  ["KL divergence", ({ kld }) => kld && divergence(kld.mean)],
  ["Interval", ({ kld }) => kld && `${divergence(kld.low)} – ${divergence(kld.high)}`],
  ["99th percentile", ({ kld }) => kld && divergence(kld.p99)],
  ["Same top token", ({ top1_agreement: share }) => (share === null ? null : agreement(share))],
  ["Perplexity ratio", ({ perplexity_ratio: ratio }) => ratio?.toFixed(4)],
  ["Cosine", ({ likeness }) => likeness?.cosine?.mean.toFixed(5)],
  ["Agreement", ({ likeness }) => likeness && agreement(likeness.agreement.mean)],
  ["Checks passed", ({ checks }) => checks && agreement(checks.pass_rate)],
];

/** @param {Candidate} winner @param {Results} results */
function headline(winner, { baseline, device, thresholds }) {
  /** @type {[string, string, string][]} */
  const entries = [["Chosen", winner.label, device ? `for ${device.name}` : "the lightest that passes"]];
  if (winner.bytes !== null)
    entries.push([
      "Size",
      bytes(winner.bytes),
      baseline.bytes ? `${percent(winner.bytes, baseline.bytes)} of the baseline` : "",
    ]);
  if (winner.kld)
    entries.push(
      ["KL divergence", divergence(winner.kld.mean), `at most ${thresholds.max_kld} passes`],
      ["Same top token", agreement(winner.top1_agreement), "as the baseline predicts"],
    );
  if (winner.likeness)
    entries.push([
      "Agreement",
      agreement(winner.likeness.agreement.mean),
      `of ${winner.likeness.agreement_of}`,
    ]);
  if (winner.checks)
    entries.push([
      "Checks passed",
      agreement(winner.checks.pass_rate),
      `the baseline passes ${agreement(winner.checks.baseline_pass_rate)}`,
    ]);
  return figures(entries);
}

/** @param {Results} results */
export function resultsSummary(results) {
  const { baseline, tokens, context } = results;
  const reason = results.why_chosen ?? results.reason;
  const winner = results.candidates.find(({ source }) => source === results.chosen);
  return html(
    "div",
    {},
    html(
      "p",
      { class: "provenance" },
      `Against ${baseline.source}`,
      baseline.bytes !== null && ` (${bytes(baseline.bytes)})`,
      tokens > 0 && ` · ${exact(tokens)} tokens in contexts of ${exact(context)}`,
    ),
    winner && headline(winner, results),
    reason && html("p", { class: "reason" }, reason),
    results.command && command(results.command),
    notices([!winner && "No candidate was chosen.", ...results.warnings]),
  );
}

/** @param {Candidate} candidate @param {Results} results */
function outcome({ error, kld, likeness, checks, passes, source }, { chosen }) {
  if (error || !(kld || likeness || checks)) return verdict("tight", "not measured");
  return passes ? verdict("yes", source === chosen ? "chosen" : "passes") : verdict("no", "fails");
}

/** @param {Candidate} candidate */
const nameCell = ({ label, source, weight_error_only: isPartial }) =>
  html("b", { title: source }, label, isPartial && "*");

/** @param {Candidate[]} candidates @param {Results} results */
function candidateTable(candidates, results) {
  const shown = FIGURES.filter(([, figure]) => candidates.some(figure));
  const lines = candidates.map((candidate) => [
    nameCell(candidate),
    outcome(candidate, results),
    ...shown.map(([, figure]) => figure(candidate) ?? "–"),
  ]);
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
        ...shown.map(([title]) => ({ title, class: "number" })),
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

/** @param {Candidate[]} candidates @param {Results} results */
function sliceTable(candidates, results) {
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

/** @param {PassRate | undefined} rate */
const rateCell = (rate) => (rate ? verdict(rate.passes ? "yes" : "no", agreement(rate.pass_rate)) : "–");

/** @param {Candidate[]} candidates */
function checkTable(candidates) {
  const rates = candidates.map(
    ({ checks }) => new Map(checks ? [["", checks], ...Object.entries(checks.slices ?? {})] : []),
  );
  const lines = [...new Map(rates.flatMap((byName) => [...byName]))].map(([name, rate]) => [
    name || html("b", {}, "All"),
    exact(rate.asked),
    agreement(rate.baseline_pass_rate),
    ...rates.map((byName) => rateCell(byName.get(name))),
  ]);
  const titles = ["Asked", "Baseline", ...candidates.map(nameCell)].map((title) => ({
    title,
    class: "number",
  }));
  return (
    lines.length > 0 &&
    card(
      "Checks",
      "The share of your checks that each passes.",
      table("Checks", [{ title: "Slice", class: "whole" }, ...titles], lines),
    )
  );
}

/** @param {Results} results */
export function resultCards(results) {
  const candidates = results.candidates.toSorted(
    (a, b) => (a.bytes ?? Number.MAX_VALUE) - (b.bytes ?? Number.MAX_VALUE),
  );
  return [
    candidates.some(isPlotted) &&
      card(
        "Size against quality",
        "KL divergence is how far a quant's predictions stray from the baseline's. Down and to the left is better.",
        scatterPlot(results),
      ),
    candidateTable(candidates, results),
    sliceTable(candidates, results),
    checkTable(candidates),
  ];
}
