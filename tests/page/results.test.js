// The page of eval and pick.

import assert from "node:assert/strict";
import { test } from "node:test";

import { assertNoSidewaysScroll, open, PHONE, readTable, writePage } from "./harness.js";
import { RESULTS, withResults } from "./results.js";

const pageOf = (changes) => withResults(writePage("dense"), { ...RESULTS, ...changes });
const boxes = (page, selector) =>
  page
    .locator(selector)
    .evaluateAll((shapes) =>
      shapes.map((shape) => shape.getBBox()).map(({ x, y, width, height }) => ({ x, y, width, height })),
    );

test("points, intervals and limits lie where their figures say", async (t) => {
  const page = await open(t, pageOf({}));
  const measured = RESULTS.candidates.filter(({ kld }) => kld);
  const dots = (await boxes(page, ".dot")).map(({ x, y, width }) => ({ x: x + width / 2, y: y + width / 2 }));
  // The first two points fix both scales.
  const [a, b] = measured;
  const across = (bytes) => dots[0].x + ((dots[1].x - dots[0].x) * (bytes - a.bytes)) / (b.bytes - a.bytes);
  const up = (kld) =>
    dots[0].y + ((dots[1].y - dots[0].y) * Math.log(kld / a.kld.mean)) / Math.log(b.kld.mean / a.kld.mean);
  const near = (found, expected) =>
    assert.ok(Math.abs(found - expected) < 0.1, `${found} is not ${expected}`);
  assert.ok(dots[1].x < dots[0].x && dots[1].y < dots[0].y);
  const intervals = await boxes(page, ".interval");
  for (const [i, { bytes, kld }] of measured.entries()) {
    near(dots[i].x, across(bytes));
    near(dots[i].y, up(kld.mean));
    near(intervals[i].y, up(kld.high));
    near(intervals[i].y + intervals[i].height, up(kld.low));
  }
  near((await boxes(page, ".threshold"))[0].y, up(RESULTS.thresholds.max_kld));
  near((await boxes(page, ".card-limit"))[0].x, across(RESULTS.device.limit_bytes));
  assert.match(await page.locator(".point:has(.ring)").textContent(), /^Q4_K_M/);
});

test("the tables give verdicts, reasons and slices", async (t) => {
  const page = await open(t, pageOf({}), "", PHONE);
  assert.deepEqual(
    (await readTable(page, "Candidates")).map((line) => `${line.Candidate} ${line.Verdict}`),
    ["broken not measured", "Q3_K_M fails", "Q4_K_M chosen", "int4* passes", "Q6_K passes", "Q8_0 passes"],
  );
  assert.deepEqual(await page.getByRole("listitem").allTextContents(), [
    "broken: The engine could not load it.",
    "Q3_K_M: The mean KL divergence is over 0.05.",
  ]);
  const maths = (await readTable(page, "Slices")).find((line) => line.Slice === "<i>maths</i>");
  assert.deepEqual([maths.Q3_K_M, maths.Q8_0, maths.broken], ["0.160", "0.00200", "–"]);
  assert.deepEqual(await page.getByRole("table", { name: "Slices" }).locator(".no").allTextContents(), [
    "0.160",
  ]);
  await assertNoSidewaysScroll(page);
});

test("no card, no choice, no divergence and no candidate still draw", async (t) => {
  const exact = { ...RESULTS.candidates[0], kld: { mean: 0, low: 0, high: 0, p99: 0 } };
  for (const candidates of [[exact], []]) {
    const page = await open(t, pageOf({ candidates, chosen: null, device: undefined }));
    assert.equal(await page.locator(".dot").count(), candidates.length);
    assert.equal(await page.locator(".notice").textContent(), "No candidate was chosen.");
  }
});
