// The page's Fit against `weigh fit --json`.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { folder, json, open, press, ROOT, show, weigh, writePage } from "./harness.js";
import { seeded } from "./seeded.js";

const RUNTIMES = ["llama.cpp", "ollama", "lmstudio", "vllm", "mlx"];
const VERDICTS = { yes: "fits", tight: "tight", no: "too big" };

const readFit = (page) =>
  page.locator("main").evaluate((main) => {
    const texts = (selector) => [...main.querySelectorAll(selector)].map((one) => one.textContent);
    return {
      rows: [...main.querySelectorAll(".plan")].map((row) =>
        [...row.children].map((cell) => cell.textContent),
      ),
      title: texts("h2").at(-1),
      reason: texts("h2 + .remark").at(-1),
      commands: texts(".command code"),
      requirements: texts(".requirement"),
      warnings: [...document.querySelectorAll(".notice")].map((one) => one.textContent),
    };
  });

/** Holds all that is shown to the answer of the command that is shown, and returns that. */
async function assertSameAsCommand(page) {
  const shown = await readFit(page);
  const command = shown.commands.pop();
  const plan = json(...command.split(" ").slice(1));
  const same = (found, expected) =>
    assert.deepEqual(found, expected, `${command}\n${JSON.stringify({ found, expected }, null, 1)}`);
  for (const [quant, , , used, verdict] of shown.rows) {
    const option = plan.options.find((other) => other.quant === quant);
    same(
      [quant, used, verdict],
      [
        quant,
        `${(option.device_bytes / 2 ** 30).toFixed(2)} GiB`,
        option.offload ? "with RAM" : VERDICTS[option.verdict],
      ],
    );
  }
  same(shown.title, plan.recommended ? `Recommended: ${plan.recommended}` : "Nothing fits");
  if (plan.recommended)
    same(
      shown.reason,
      `${plan.recommended}, ${plan.reason}.${plan.runner_up ? ` The runner-up is ${plan.runner_up.quant}.` : ""}`,
    );
  same(shown.commands, plan.commands);
  same(shown.requirements, plan.requirements);
  same(
    plan.warnings.filter((warning) => !shown.warnings.includes(warning)),
    [],
  );
  return plan;
}

const { gpus } = json("gpus");

/** Of about the memory that `bytes` need, where the choice is hardest. */
function anyMachine(pick, runtime, bytes) {
  const wanted = bytes * pick([0.4, 0.7, 1, 1.3, 2, 4]);
  const near = (devices, share) =>
    pick(
      devices
        .toSorted(
          (a, b) => Math.abs(Math.log(a.usable_bytes / share)) - Math.abs(Math.log(b.usable_bytes / share)),
        )
        .slice(0, 8),
    ).name;
  const cards = gpus.filter(({ unified }) => !unified);
  const size = Math.min(2000, wanted / 2 ** 30 + 1).toFixed(1);
  const count = pick([2, 3, 4, 8]);
  const mac = {
    gpu: near(
      gpus.filter(({ name, unified }) => unified && /^M\d/.test(name)),
      wanted,
    ),
  };
  const machines = [
    { gpu: near(cards, wanted) },
    { gpu: near(cards, wanted / count), gpus: count },
    { gpu: near(cards, wanted / 1.5), second: near(cards, wanted / 3) },
    { gpu: "other", vram: size },
    { gpu: pick(gpus.filter(({ name, unified }) => unified && !/^M\d/.test(name))).name },
  ];
  if (runtime !== "vllm") machines.push(mac, { gpu: "cpu", ram: size });
  return {
    ...(runtime === "mlx" ? mac : pick(machines)),
    ...pick([{}, {}, { ram: size }]),
    ...pick([{}, {}, { context: pick([2048, 32768, 131072]) }]),
    ...pick([{}, {}, { cache: pick(["f16", "q8_0", "q4_0", "fp8"]) }]),
  };
}

/** Returns the plans that were compared. */
async function compareAll(t, sources, rounds) {
  const pick = seeded(sources.length);
  const page = await open(t, writePage(...sources), "view=fit");
  const models = await page.evaluate(() =>
    JSON.parse(document.getElementById("data").textContent).models.map(({ name, parameters, plans }) => [
      name,
      parameters.total,
      plans.runtimes.map((runtime) => runtime.name),
    ]),
  );
  const plans = [];
  for (const [model, parameters, offered] of models) {
    for (const runtime of Array(rounds).fill(offered).flat()) {
      await show(page, { view: "fit", model, runtime, ...anyMachine(pick, runtime, 0.6 * parameters) });
      plans.push(await assertSameAsCommand(page));
      assert.equal(plans.at(-1).runtime, runtime);
    }
  }
  assert.deepEqual(new Set(plans.map(({ runtime }) => runtime)), new Set(RUNTIMES));
  return plans;
}

test("every profile in every runtime, on machines of every kind", async (t) => {
  const plans = await compareAll(t, [], Number(process.env.WEIGH_ROUNDS ?? 1));
  for (const sign of [
    "--tensor-split",
    "--n-cpu-moe",
    "-ctk q8_0",
    "--tensor-parallel-size",
    "--max-num-seqs",
    "-ngl 0",
  ])
    assert.ok(
      plans.some(({ commands }) => commands.join().includes(sign)),
      sign,
    );
});

test(
  "the corpus in every runtime, quantized sources included",
  { skip: Boolean(process.env.WEIGH_WITHOUT_SHARED) },
  async (t) => {
    execFileSync("/usr/bin/python3", [join(ROOT, "tests/page_models.py"), folder, "corpus"]);
    const plans = await compareAll(
      t,
      readdirSync(join(folder, "corpus")).map((name) => `corpus/${name}`),
      1,
    );
    assert.ok(plans.length > 200 && plans.some(({ recommendation }) => recommendation?.is_stored));
  },
);

test("files that weigh has written, and an adapter", async (t) => {
  const written = { Q4_K_M: "small.gguf", BF16: "whole.gguf", int4: "packed", "mlx-4bit": "for-mlx" };
  for (const [target, output] of Object.entries(written))
    weigh("quantize", "dense", "--to", target, "-o", output);
  await compareAll(t, [...Object.values(written), "adapter"], 2);
  const page = await open(t, writePage("packed"), "view=fit");
  assert.equal((await assertSameAsCommand(page)).runtime, "vllm");
});

test("the controls say the same as the options", async (t) => {
  const page = await open(t, writePage("qwen3-32b"), "view=fit");
  const assertOptions = async (...options) =>
    assert.deepEqual(await assertSameAsCommand(page), json("fit", "qwen3-32b", ...options));
  await assertOptions("--gpu", "4090");
  await page.getByLabel("Beside it").selectOption("RTX 3060");
  await page.getByLabel("Context").selectOption("32768");
  await press(page, "q8_0");
  await assertOptions("--gpu", "4090,3060", "-c", "32k", "--kv-type", "q8_0");
  await page.getByLabel("Card").selectOption("other");
  await page.getByLabel("Its memory").fill("12288");
  assert.match(await page.locator(".notice").textContent(), /^12288 is not used/);
  await page.getByLabel("Its memory").clear();
  await page.getByLabel("Its memory").pressSequentially("10.5");
  await page.getByLabel("System RAM").pressSequentially("64");
  await press(page, "auto");
  await assertOptions("--vram", "10.5", "--ram", "64", "-c", "32k");
  await press(page, "vllm");
  await press(page, "4");
  await assertOptions("--vram", "10.5", "--gpus", "4", "-c", "32k", "--runtime", "vllm");
});

test("MLX has no quantized cache, and a release has its own size", async (t) => {
  const page = await open(t, writePage("gpt-oss-20b"), "view=fit&runtime=mlx&cache=q4_0");
  assert.equal(await page.getByRole("group", { name: "Cache type" }).count(), 0);
  assert.equal((await assertSameAsCommand(page)).kv_type, "f16");
  // OpenAI's files have 13.8 GB, where 16 bits would take 41.8.
  assert.match((await readFit(page)).rows[0][1], /^13\.\d GB · as stored$/);
  assert.match(await page.locator(".figures").textContent(), /Size13\.\d GB/);
});

test("a row opens beside the recommendation", async (t) => {
  const page = await open(t, writePage("qwen3-8b"), "view=fit");
  const before = await readFit(page);
  await page.getByRole("button", { name: /^Q2_K/ }).click();
  const after = await readFit(page);
  assert.deepEqual([after.title, after.commands.slice(2)], [before.title, before.commands]);
  assert.match(after.commands[0], /--to Q2_K$/);
  assert.match(after.warnings.join(), /Q2_K is below 4 bits/);
});
