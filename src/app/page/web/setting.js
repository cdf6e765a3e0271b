// The machine and the work that the fragment asks for, as options of `weigh fit`.

import { selected } from "weigh/state.js";

/** @import { Device, Model, Options } from "weigh/types.js" */
/** @typedef {ReturnType<typeof currentSetting>} Setting */

export const GIB = 2 ** 30;
export const OWN_CARD = "other";
export const CPU = "cpu";
export const MOST_GIB = 2000;
const USUAL_GIB = "24";
const USUAL_DEVICES = ["RTX 4090", "M4 Max 64GB"];
const ANY_KIND = ["card", "mac", "unified", CPU];

/** What the menus offer with each. @type {Record<string, {kinds: string[], caches: string[], loadsGguf?: true}>} */
const RUNTIMES = {
  "llama.cpp": { kinds: ANY_KIND, caches: ["f16", "q8_0", "q4_0"], loadsGguf: true },
  ollama: { kinds: ANY_KIND, caches: [], loadsGguf: true },
  lmstudio: { kinds: ANY_KIND, caches: [], loadsGguf: true },
  vllm: { kinds: ["card", "unified"], caches: ["f16", "fp8"] },
  mlx: { kinds: ["mac"], caches: [] },
};

/** The options that have a control. Any others stay as they were given to `weigh view`. */
const CONTROLLED = ["gpu", "vram", "gpus", "ram", "context", "kv-type", "runtime"];

/** The same text for the same options, as they are typed. @param {Options} options */
export const optionWords = (options) =>
  Object.keys(options)
    .sort()
    .map((name) => ` --${name} ${options[name].toLowerCase().replaceAll(" ", "-")}`)
    .join("");

/** The fragment that asks for `options`. @param {Options} options @param {Model} model */
export function selectionOf(options, { fit: { answers } }) {
  const entries = CONTROLLED.map((key) => [key, options[key] ?? (key in answers[0].setting ? "" : null)]);
  return { ...Object.fromEntries(entries), gpu: options.gpu ?? OWN_CARD, second: null, quant: null };
}

/** Empty unless it is a size in GiB that a machine can have. @param {string} typed */
function sizeIn(typed) {
  const size = Number(Number(typed).toFixed(2));
  return size > 0 && size <= MOST_GIB ? `${size}` : "";
}

/** Where the fragment says nothing, the model's first answer holds. @param {Model} model @param {Device[]} known */
export function currentSetting({ fit, format }, known) {
  const first = fit.answers[0].setting;
  const asked = (/** @type {string} */ key) => selected(key) ?? first[key] ?? "";
  const among = (/** @type {string} */ key, /** @type {string[]} */ list) =>
    list.find((one) => one === asked(key));
  const size = (/** @type {string} */ key) => (asked(key) === first[key] ? first[key] : sizeIn(asked(key)));
  const withFirst = (/** @type {string} */ key, /** @type {string[]} */ list) =>
    key in first && !list.includes(first[key]) ? [...list, first[key]] : list;

  const runtimes = withFirst(
    "runtime",
    Object.keys(RUNTIMES).filter((name) => format !== "gguf" || RUNTIMES[name].loadsGguf),
  );
  const runtime = among("runtime", runtimes) ?? first.runtime;
  const { kinds, caches, loadsGguf } = RUNTIMES[runtime];
  const isFirstRuntime = runtime === first.runtime;

  // What is left is one card of any size, or several unlike ones.
  const kindOf = (/** @type {string} */ gpu) =>
    gpu === CPU ? CPU : (known.find(({ name }) => name === gpu)?.kind ?? "card");
  const firstGpu = first.gpu ?? OWN_CARD;
  const gpus = withFirst("gpu", [OWN_CARD, CPU, ...known.map(({ name }) => name)]).filter(
    (name) => kinds.includes(kindOf(name)) || (isFirstRuntime && name === firstGpu),
  );
  const gpu =
    [selected("gpu") ?? "", firstGpu, ...USUAL_DEVICES].find((name) => gpus.includes(name)) ?? gpus[0];
  const isCard = kindOf(gpu) === "card";
  const cards = known.filter(({ kind }) => kind === "card");
  const partners = cards.some(({ name }) => name === gpu)
    ? cards.map(({ name }) => name).filter((name) => name !== gpu)
    : [];
  const second = among("second", partners);
  const counts = isCard && !second && !gpu.includes(",") ? withFirst("gpus", ["1", "2", "3", "4", "8"]) : [];
  const takesRam = gpu === CPU || (isCard && loadsGguf);
  const contexts = withFirst("context", fit.contexts.map(String)).sort((a, b) => Number(a) - Number(b));
  const cacheTypes = isFirstRuntime ? withFirst("kv-type", caches) : caches;

  const wanted = {
    ...first,
    gpu: gpu !== OWN_CARD && (second ? `${gpu},${second}` : gpu),
    vram: gpu === OWN_CARD && (size("vram") || USUAL_GIB),
    gpus: asked("gpus") !== "1" && among("gpus", counts),
    ram: takesRam && size("ram"),
    // Another model's context may be beyond this one's limit.
    context:
      Number(asked("context")) > 0 &&
      (contexts.findLast((one) => Number(one) <= Number(asked("context"))) ?? contexts[0]),
    "kv-type": among("kv-type", cacheTypes),
    runtime,
  };
  const options = /** @type {Options} */ (
    Object.fromEntries(Object.entries(wanted).filter(([, value]) => value))
  );
  const unused = [gpu === OWN_CARD && "vram", takesRam && "ram"].find(
    (key) => key && Number(asked(key)) && !size(key),
  );
  const warning =
    unused &&
    `${asked(unused)} is not used: a size is in GiB, up to ${MOST_GIB}. If you have it in MiB, divide it by 1024.`;
  return {
    options,
    warning,
    asked,
    runtimes,
    gpus,
    gpu,
    partners,
    second,
    counts,
    takesRam,
    contexts,
    cacheTypes,
  };
}
