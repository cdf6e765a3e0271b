// The machine and the work that the fragment asks for, as far as a model and a runtime offer them.

import { chosen, selected } from "weigh/state.js";

/** @import { Device, Model, Rule, RuntimeRule } from "weigh/types.js" */
/** @typedef {Device & {cards: Device[]}} Machine its cards are the unequal ones, in order, if they count as such */
/** @typedef {ReturnType<typeof currentSetting>} Setting */

export const GIB = 2 ** 30;
export const OWN_CARD = "other";
export const CPU = "cpu";
const USUAL_DEVICES = ["RTX 4090", "M4 Max 64GB"];
const USUAL_GIB = 24;
export const MOST_GIB = 2000;

/** In GiB; zero unless it is a size that a machine can have. @param {string} key */
function typedSize(key) {
  const size = Number(Number(selected(key)).toFixed(2));
  return size > 0 && size <= MOST_GIB ? size : 0;
}

/** A sentence if a typed size is not the one that is planned for. @param {Setting} setting */
export function sizeWarning({ gpu, takesRam }) {
  const key = [gpu === OWN_CARD && "vram", takesRam && "ram"].find(
    (name) => name && Number(selected(name)) && !typedSize(name),
  );
  return (
    key &&
    `${selected(key)} is not used: a size is in GiB, up to ${MOST_GIB}. If you have it in MiB, divide it by 1024.`
  );
}

/** @param {Rule} rule @param {"card" | "cpu"} kind @param {number} size @returns {Device} */
function unnamedDevice(rule, kind, size) {
  const memory = Math.round(size * GIB);
  const isCard = kind === "card";
  return {
    name: isCard ? "the given memory" : "the CPU",
    kind,
    count: 1,
    is_large: isCard && memory >= rule.large_card_bytes,
    memory_bytes: memory,
    usable_bytes: memory,
    bandwidth: isCard ? 0 : rule.ram_bandwidth,
    fp8: false,
    capability: 0,
  };
}

/** @param {Device[]} cards @param {boolean} usesAll whether each may hold a share of its own size @returns {Machine} */
function joined(cards, usesAll) {
  const least = (/** @type {"memory_bytes" | "bandwidth" | "capability"} */ figure) =>
    Math.min(...cards.map((card) => card[figure]));
  const memory = least("memory_bytes");
  return {
    name: cards.map(({ name }) => name).join(" + "),
    kind: "card",
    count: cards.length,
    is_large: cards.every((card) => card.is_large),
    memory_bytes: memory,
    usable_bytes: cards.reduce((sum, card) => sum + (usesAll ? card.memory_bytes : memory), 0),
    bandwidth: least("bandwidth"),
    fp8: cards.every(({ fp8 }) => fp8),
    capability: least("capability"),
    cards: usesAll ? cards : [],
  };
}

/** @param {Device} device */
const optionName = ({ name }) => name.toLowerCase().replaceAll(" ", "-");

/** The machine, what else could be chosen, and the options that tell `weigh fit` the same. @param {Rule} rule @param {RuntimeRule} runtime */
function currentMachine(rule, { classes, engine }) {
  const has = (/** @type {string} */ kind) => classes.some((other) => other.kind === kind);
  const devices = rule.devices.filter(({ kind }) => has(kind));
  const others = [...(has("card") ? [OWN_CARD] : []), ...(has("cpu") ? [CPU] : [])];
  const named =
    chosen("gpu", devices, ({ name }) => name) ??
    devices.find(({ name }) => USUAL_DEVICES.includes(name)) ??
    devices[0];
  const gpu = chosen("gpu", others) ?? named.name;
  const vram = typedSize("vram") || USUAL_GIB;
  const ram = typedSize("ram") || (gpu === CPU ? rule.likely_ram_bytes / GIB : 0);
  const first =
    gpu === CPU
      ? unnamedDevice(rule, "cpu", ram)
      : gpu === OWN_CARD
        ? unnamedDevice(rule, "card", vram)
        : named;
  const partners =
    first === named && first.kind === "card"
      ? devices.filter((other) => other.kind === "card" && other !== first)
      : [];
  const second = chosen("second", partners, ({ name }) => name);
  const counts = [
    ...new Set(classes.filter(({ kind }) => kind === first.kind && !second).map(({ count }) => count)),
  ];
  const count = chosen("gpus", counts) ?? 1;
  const takesRam = gpu === CPU || (first.kind === "card" && engine === "llama.cpp");
  /** @type {Machine} */
  const machine = second
    ? joined([first, second], engine === "llama.cpp")
    : { ...first, count, usable_bytes: count * first.usable_bytes, cards: [] };
  /** @type {Record<string, string>} */
  const options = {
    ...(gpu === OWN_CARD
      ? { vram: `${vram}` }
      : { gpu: gpu === CPU ? CPU : [first, second ?? []].flat().map(optionName).join() }),
    ...(count > 1 && { gpus: `${count}` }),
    ...(takesRam && ram > 0 && { ram: `${ram}` }),
  };
  const ramBytes = takesRam && gpu !== CPU ? Math.round(ram * GIB) : 0;
  return { machine, ramBytes, options, devices, others, gpu, partners, second, counts, takesRam };
}

/** @param {Model} model @param {Rule} rule */
export function currentSetting({ fit, plans }, rule) {
  const terms =
    chosen("runtime", plans.runtimes, ({ name }) => name) ??
    plans.runtimes.find((other) => other.is_own) ??
    plans.runtimes[0];
  const runtime = rule.runtimes[terms.name];
  const choices = currentMachine(rule, runtime);
  const { machine } = choices;
  const upTo = (/** @type {number} */ most) =>
    fit.contexts.findLast((tokens) => tokens <= most) ?? fit.contexts[0];
  const memory = machine.kind === "cpu" ? 0 : machine.usable_bytes;
  const ownContext = upTo(runtime.contexts.findLast(([least]) => memory >= least)?.[1] ?? 0);
  const namedContext = Number(selected("context")) ? upTo(Number(selected("context"))) : undefined;
  // A model whose cache cannot be quantized has one table only.
  const tables = plans.shared[plans.shared[terms.quants[0]?.classes]?.[0][1]];
  const cacheTypes = runtime.cache_types.slice(0, tables?.length ?? 1);
  const namedCache = chosen("cache", cacheTypes);
  return {
    ...choices,
    rule,
    runtime,
    terms,
    usable: Math.floor(machine.usable_bytes * runtime.share),
    ownContext,
    namedContext,
    context: namedContext ?? ownContext,
    cacheTypes,
    namedCache,
    cacheType: namedCache ?? cacheTypes[0],
    /** @type {Record<string, string>} */
    options: {
      ...choices.options,
      ...(namedContext && { context: `${namedContext}` }),
      ...(namedCache && { "kv-type": namedCache }),
      runtime: terms.name,
    },
  };
}
