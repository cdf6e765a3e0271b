// Adds up the terms of a model's quants for the chosen machine and work, and compares them with its memory.

import { chosen, selected } from "weigh/state.js";

/** @import { Catalogue, Machine, Model, Quant } from "weigh/types.js" */
/** @typedef {ReturnType<typeof currentSetting>} Setting */
/** @typedef {{quant: Quant, weights: number, cache: number, rest: number, total: number, verdict: "yes" | "tight" | "no", serveFlags: number}} Plan */

const USUAL_DEVICES = ["RTX 4090", "M4 Max 64GB"];
const USUAL_CONTEXT = 8192;

/** What the fragment asks for, as far as this model and runtime offer it. @param {Model} model @param {Catalogue} catalogue */
export function currentSetting({ fit }, catalogue) {
  const runtime = chosen("runtime", fit.runtimes, ({ name }) => name) ?? fit.runtimes[0];
  const { machines, cache_types: cacheTypes } = catalogue.runtimes[runtime.name];
  const devices = machines.filter(({ count }) => count === 1);
  const { device } =
    chosen("gpu", devices, (single) => single.device) ??
    devices.find((single) => USUAL_DEVICES.includes(single.device)) ??
    devices[0];
  const sizes = machines.filter((machine) => machine.device === device);
  const wanted = Number(selected("context")) || USUAL_CONTEXT;
  return {
    runtime,
    devices,
    sizes,
    cacheTypes,
    machine: chosen("gpus", sizes, ({ count }) => count) ?? sizes[0],
    cacheType: chosen("cache", cacheTypes) ?? cacheTypes[0],
    context: fit.contexts.findLast((tokens) => tokens <= wanted) ?? fit.contexts[0],
  };
}

/** @param {number} total @param {Machine} machine */
const verdictFor = (total, machine) =>
  total <= machine.roomy_bytes ? "yes" : total <= machine.usable_bytes ? "tight" : "no";

/** @param {Model} model @param {Setting} setting @returns {Plan[]} */
export function plansOf(model, { runtime, machine, cacheTypes, cacheType, context }) {
  const byContext = runtime.overheads[machine.class][cacheTypes.indexOf(cacheType)];
  const [kv, state, buffers, reserve, serveFlags] = byContext[model.fit.contexts.indexOf(context)];
  return runtime.quants.map((quant) => {
    const parts = { weights: quant.device_bytes[machine.class], cache: kv + state, rest: buffers + reserve };
    const total = parts.weights + parts.cache + parts.rest;
    return { quant, ...parts, total, verdict: verdictFor(total, machine), serveFlags };
  });
}

/** The largest with room to spare, or else the smallest that fits at all. @param {Plan[]} plans */
export function bestOf(plans) {
  const bySize = plans
    .filter(({ quant }) => !quant.adds_nothing)
    .sort((a, b) => b.quant.bytes - a.quant.bytes);
  return (
    bySize.find(({ verdict }) => verdict === "yes") ?? bySize.findLast(({ verdict }) => verdict === "tight")
  );
}
