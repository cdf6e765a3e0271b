// Applies fit's rule, as src/plan/fit/choice.cpp and advise.cpp do. Its figures and phrases come from there.

import { planOf, tokenSeconds } from "weigh/plans.js";

/** @import { Plan } from "weigh/plans.js" */
/** @import { Setting } from "weigh/setting.js" */
/** @import { Model } from "weigh/types.js" */
/** @typedef {{setting: Setting, cost: number}} Way */

/** @param {Plan} plan */
const computesInFp8 = ({ quant, setting }) => quant.name === "fp8" && setting.machine.fp8;

/** The setting, and what the advice may change in it: ever more, from the first list to the last. @param {Setting} setting */
function waysToRun(setting) {
  const { rule, terms, runtime, machine } = setting;
  const mayChange = runtime.engine === "llama.cpp" && terms.generates;
  /** @type {Way[]} */
  const asked = [{ setting, cost: 0 }];
  if (mayChange && !setting.namedContext && setting.context > rule.usual_context)
    asked.push({ setting: { ...setting, context: rule.usual_context }, cost: rule.costs.context });
  const withCache = [...asked];
  if (mayChange && !setting.namedCache && setting.cacheTypes.includes("q8_0"))
    withCache.push({ setting: { ...setting, cacheType: "q8_0" }, cost: rule.costs.cache });
  const withRam = (mayChange && machine.kind === "card" && setting.ramBytes === 0 ? withCache : []).map(
    (way) => ({
      setting: { ...way.setting, ramBytes: rule.likely_ram_bytes },
      cost: way.cost + rule.costs.unknown_ram,
    }),
  );
  return [asked, withCache, [...withCache, ...withRam]];
}

/** @param {Plan} plan */
function costOf(plan) {
  const { costs } = plan.setting.rule;
  const seconds = tokenSeconds(plan);
  return (
    plan.quant.cost +
    costs.time * Math.log(seconds) +
    costs.slowness * Math.max(Math.log(seconds * costs.brisk_speed), 0) +
    (plan.offload ? plan.quant.offload_cost : 0) +
    (plan.verdict === "tight" ? costs.tight : 0) -
    (computesInFp8(plan) ? costs.fp8_gain : 0)
  );
}

/** The best way to run each quant that is worth a thought and fits, the best first. @param {Model} model @param {Way[]} ways */
function ranked(model, ways) {
  const { terms, machine } = ways[0].setting;
  const byCost = (/** @type {{cost: number}} */ a, /** @type {{cost: number}} */ b) => a.cost - b.cost;
  return terms.quants
    .flatMap((offer) =>
      ways
        .map((way) => ({ plan: planOf(model, offer, way.setting), cost: way.cost }))
        .filter(
          ({ plan: { quant, verdict } }) =>
            verdict !== "no" && quant.is_candidate && (machine.capability || Infinity) >= quant.capability,
        )
        .map(({ plan, cost }) => ({ plan, cost: cost + costOf(plan) }))
        .sort(byCost)
        .slice(0, 1),
    )
    .sort(byCost)
    .map(({ plan }) => plan);
}

/** @param {Plan[]} plans @param {Setting} asked */
function reasonName([best, ...others], asked) {
  const { quant, offload, setting } = best;
  if (quant.is_native) return offload ? "native_offload" : "native";
  if (offload) return "offload";
  if (setting.cacheType !== asked.cacheType) return "cache";
  if (setting.context < asked.context) return "context";
  if (best.verdict === "tight") return "tight";
  if (quant.is_stored && !others[0]?.quant.is_stored) return "stored";
  if (computesInFp8(best)) return "fp8";
  const couldHaveMore = others.some(
    (other) =>
      other.quant.loss < quant.loss &&
      other.verdict === "yes" &&
      !other.offload &&
      other.setting.cacheType === setting.cacheType,
  );
  return !couldHaveMore
    ? "most_precise"
    : quant.loss < asked.rule.costs.invisible_loss
      ? "no_visible_gain"
      : "speed";
}

/** Null if nothing fits. @param {Model} model @param {Setting} setting */
export function recommendation(model, setting) {
  const [asked, withCache, all] = waysToRun(setting);
  if (ranked(model, asked).length === 0) return null;
  const plans = ranked(model, all);
  const [best] = plans;
  // Whoever lacks the system memory that was assumed needs the best that does without.
  const next = best.setting.ramBytes > setting.ramBytes ? ranked(model, withCache)[0] : plans.at(1);
  const isRequantized = (best.quant.is_native || best.quant.is_stored) && !next?.quant.is_stored;
  return {
    best,
    reason: setting.rule.reasons[reasonName(plans, setting)],
    runnerUp: isRequantized ? undefined : next,
  };
}
