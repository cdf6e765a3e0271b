// Made-up results in the form of `weigh pick --json`, and a page that holds them.

import { readFileSync, writeFileSync } from "node:fs";

const divergence = (mean) => ({ mean, low: 0.85 * mean, high: 1.2 * mean, p99: 9 * mean });

function candidate(label, bytes, mean, changes = {}) {
  const slice = (kld) => ({
    kld: divergence(kld),
    top1_agreement: 0.9,
    perplexity_ratio: 1.01,
    passes: kld <= 0.1,
  });
  return {
    ...slice(mean),
    source: `model-${label}.gguf`,
    label,
    bytes,
    weight_error_only: false,
    slices: { prose: slice(mean), code: slice(mean / 2), "<i>maths</i>": slice(2 * mean) },
    passes: mean <= 0.05,
    failures: mean <= 0.05 ? [] : ["The mean KL divergence is over 0.05."],
    error: null,
    ...changes,
  };
}

const UNMEASURED = { kld: null, top1_agreement: null, perplexity_ratio: null, slices: {}, passes: false };

export const RESULTS = {
  schema: 1,
  warnings: [],
  baseline: { source: "owner/model", label: "model", bytes: 16e9 },
  tokens: 16384,
  context: 512,
  thresholds: { max_kld: 0.05, max_slice_kld: 0.1, min_top1: null, max_check_drop: null },
  candidates: [
    candidate("Q8_0", 8.5e9, 0.001),
    candidate("Q3_K_M", 4e9, 0.08),
    candidate("Q4_K_M", 4.9e9, 0.03),
    candidate("int4", 5e9, 0.032, { weight_error_only: true }),
    candidate("Q6_K", 6.6e9, 0.004),
    candidate("broken", 3e9, 0, { ...UNMEASURED, error: "The engine could not load it." }),
  ],
  chosen: "model-Q4_K_M.gguf",
  device: { name: "RTX 4060", limit_bytes: 6e9 },
};

/** Turns a page of `weigh view` into one of results: the two differ in their data and first module alone. */
export function withResults(path, results) {
  const data = JSON.stringify(results).replaceAll("<", "\\u003c");
  const page = readFileSync(path, "utf8")
    .replace(/(?<=id="data">)[^<]*/, () => data)
    .replace('import "weigh/models-page.js"', 'import "weigh/results-page.js"');
  writeFileSync(path, page);
  return path;
}
