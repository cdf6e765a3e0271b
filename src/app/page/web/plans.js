// Places a quant on a machine, as src/plan/fit/plan.cpp and layer_split.cpp do.

import { numbersOf } from "weigh/runs.js";

/** @import { Setting } from "weigh/setting.js" */
/** @import { ByLayer, Model, Offer, Overhead, QuantTerms } from "weigh/types.js" */
/** @typedef {{gpuLayers: number, cpuExpertLayers: number}} Offload */
/** @typedef {ReturnType<typeof demandOf>} Demand */
/** @typedef {ReturnType<typeof placed>} Placed */
/** @typedef {ReturnType<typeof planOf>} Plan */

/** From the best to the worst. */
const VERDICTS = /** @type {const} */ (["yes", "tight", "no"]);
const [YES, TIGHT, NO] = [0, 1, 2];

/** @param {number} needed @param {number} memory */
const verdictFor = (needed, memory) =>
  needed > memory ? NO : memory - needed < Math.ceil(memory / 10) ? TIGHT : YES;

/** @param {ByLayer} figures */
function byLayer(figures) {
  /** @type {number[]} */
  const list = [];
  for (const [figure, layers] of figures) for (const layer of numbersOf(layers)) list[layer] = figure;
  return list;
}

/** What a quant needs, wherever it is put. @param {Model} model @param {Offer} offer @param {Setting} setting */
function demandOf({ plans: { shared, experts, experts_used: used }, fit }, offer, setting) {
  const { machine, runtime } = setting;
  const machineClass = runtime.classes.findLastIndex(
    (other) =>
      other.kind === machine.kind && other.count === machine.count && (machine.is_large || !other.is_large),
  );
  /** @type {[number, number]} */
  const [tensorCards, tables] = shared[offer.classes][machineClass];
  /** @type {Overhead} */
  const [cache, rest, flags, layerCache] =
    shared[tables][setting.cacheTypes.indexOf(setting.cacheType)][fit.contexts.indexOf(setting.context)];
  /** @type {QuantTerms} */
  const quant = shared[offer.terms];
  const layers = byLayer(shared[quant.layer_bytes]);
  return {
    offer,
    quant,
    setting,
    tensorCards,
    cache,
    rest,
    flags: String(shared[flags]),
    layers,
    experts: byLayer(shared[quant.expert_bytes]),
    layerCache: byLayer(shared[layerCache]),
    allLayers: layers.length + quant.mtp_layers + 1,
    movesExperts: experts > 0 && setting.terms.name === runtime.engine,
    usedShare: used === 0 || used >= experts ? 1 : used / experts,
  };
}

/** @param {Demand} demand @param {Offload | null} offload */
function placed(demand, offload) {
  const { quant, layers, experts, layerCache, setting } = demand;
  let onHost =
    setting.runtime.engine === "llama.cpp" && setting.machine.kind === "card" ? quant.lookup_bytes : 0;
  let [hostCache, hostReads, largest] = [0, 0, 0];
  for (let layer = 0; offload && layer < layers.length; layer++) {
    const isOnHost = layer + offload.gpuLayers < demand.allLayers;
    const movedExperts = isOnHost || layer < offload.cpuExpertLayers ? experts[layer] : 0;
    const moved = isOnHost ? layers[layer] : movedExperts;
    onHost += moved;
    hostReads += moved - movedExperts + movedExperts * demand.usedShare;
    if (isOnHost) hostCache += layerCache[layer];
    largest = Math.max(largest, moved);
  }
  const parts = {
    weights: quant.bytes + setting.terms.projector_bytes - onHost,
    cache: demand.cache - hostCache,
    rest: demand.rest + Math.floor(largest / 2),
  };
  return {
    ...demand,
    ...parts,
    offload,
    hostReads,
    onHost: onHost + hostCache,
    total: parts.weights + parts.cache + parts.rest,
  };
}

/** Gives a function that deals the layers into a share of each card, or returns null. @param {Placed} plan */
function dealer({ setting, layers, experts, layerCache, allLayers, offload, rest, total }) {
  const { machine, terms } = setting;
  const cards =
    machine.cards.length > 0 ? machine.cards : Array.from({ length: machine.count }, () => machine);
  const each = Math.floor(rest / cards.length);
  const { gpuLayers, cpuExpertLayers } = offload ?? { gpuLayers: allLayers, cpuExpertLayers: 0 };
  const sizes = Array.from({ length: gpuLayers - 1 }, (_, i) => {
    const layer = allLayers - gpuLayers + i;
    return layer < layers.length
      ? layers[layer] + layerCache[layer] - (layer < cpuExpertLayers ? experts[layer] : 0)
      : 0;
  });
  sizes.push(
    Math.max(
      0,
      sizes.reduce((left, size) => left - size, total - each * cards.length - terms.projector_bytes),
    ),
  );
  return (/** @type {number} */ share) => {
    let next = 0;
    const counts = cards.map((card, index) => {
      const first = next;
      let used = each + (index === 0 ? terms.projector_bytes : 0);
      while (next < sizes.length && used + sizes[next] <= share * card.memory_bytes) used += sizes[next++];
      return next - first;
    });
    return next === sizes.length ? counts : null;
  };
}

/** @param {Setting} setting */
const splitsLayers = ({ runtime, machine }) => runtime.engine === "llama.cpp" && machine.count > 1;

/** llama.cpp's --tensor-split; null on one card. @param {Placed} plan */
export function cardLayers(plan) {
  if (!splitsLayers(plan.setting)) return null;
  const deal = dealer(plan);
  let [low, high] = [0, 1];
  for (let halving = 0; halving < 20; halving++) {
    const middle = (low + high) / 2;
    if (deal(middle)) high = middle;
    else low = middle;
  }
  return deal(high);
}

/** @param {Placed} plan */
function judge(plan) {
  const { setting } = plan;
  let verdict = verdictFor(plan.total, setting.usable);
  if (verdict !== NO && splitsLayers(setting)) {
    const deal = dealer(plan);
    verdict = Math.max(verdict, !deal(1) ? NO : !deal(0.9) ? TIGHT : YES);
  }
  return plan.offload ? Math.max(verdict, verdictFor(plan.onHost, setting.ramBytes)) : verdict;
}

/** Experts go first, and then whole layers. @param {Demand} demand */
function offloaded(demand) {
  for (const wanted of [YES, TIGHT]) {
    for (let gpuLayers = demand.allLayers, cpuExpertLayers = 0; gpuLayers > demand.quant.mtp_layers + 1;) {
      if (demand.movesExperts && cpuExpertLayers < demand.layers.length) cpuExpertLayers++;
      else gpuLayers--;
      const plan = placed(demand, { gpuLayers, cpuExpertLayers });
      if (judge(plan) <= wanted) return plan;
    }
  }
  return null;
}

/** @param {Model} model @param {Offer} offer @param {Setting} setting */
export function planOf(model, offer, setting) {
  const demand = demandOf(model, offer, setting);
  const whole = placed(demand, null);
  const plan = (setting.ramBytes > 0 && judge(whole) === NO && offloaded(demand)) || whole;
  return { ...plan, verdict: VERDICTS[judge(plan)] };
}

/** The least that a token takes. A card that is not known counts as a usual one. @param {Plan} plan */
export function tokenSeconds({ quant, hostReads, tensorCards, setting: { machine, rule } }) {
  const cardSeconds = machine.cards.reduce((sum, card) => sum + card.memory_bytes / card.bandwidth, 0);
  const bandwidth =
    cardSeconds > 0
      ? machine.usable_bytes / cardSeconds
      : (machine.bandwidth || rule.costs.usual_bandwidth) * tensorCards;
  return Math.max(quant.active_bytes - hostReads, 1) / bandwidth + hostReads / rule.ram_bandwidth;
}
