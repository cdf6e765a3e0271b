// Fills the blanks in a plan's commands and warnings.

import { cardLayers } from "weigh/plans.js";

/** @import { Plan } from "weigh/plans.js" */
/** @import { Setting } from "weigh/setting.js" */
/** @import { Model } from "weigh/types.js" */

const BLANK_MARK = "\x01";

/** @param {string} text @param {Record<string, string | number>} values */
const filled = (text, values) =>
  text
    .split(BLANK_MARK)
    .map((piece, i) => (i % 2 ? values[piece] : piece))
    .join("");

/** @param {string} phrase @param {string[]} values */
const said = (phrase, ...values) => phrase.replaceAll("{}", () => values.shift() ?? "");

/** @param {Plan} plan @returns {string[]} */
export function commandsOf(plan) {
  const { offer, offload, allLayers, setting } = plan;
  if (offer.command_at_own_context && setting.context === setting.ownContext)
    return [offer.command_at_own_context];
  const isCpu = setting.machine.kind === "cpu";
  const split = cardLayers(plan);
  const requests = 1 + Math.floor((setting.usable - plan.total) / plan.cache);
  const values = {
    context: setting.context,
    utilization:
      setting.machine.kind === "card"
        ? setting.runtime.share
        : Math.floor((100 * setting.usable) / setting.machine.memory_bytes) / 100,
    placement:
      `-ngl ${isCpu ? 0 : (offload?.gpuLayers ?? allLayers)}` +
      (offload?.cpuExpertLayers ? ` --n-cpu-moe ${offload.cpuExpertLayers}` : "") +
      (split ? ` --tensor-split ${split}` : ""),
    sequences: Math.max(1, Math.min(requests, setting.rule.usual_sequences)),
    share: isCpu
      ? "off"
      : !offload
        ? "max"
        : (Math.floor((100 * (offload.gpuLayers - 1)) / (allLayers - 1)) / 100).toFixed(2),
  };
  const flags = filled(plan.flags, values);
  return (offer.commands ?? []).map((command) => filled(command, { ...values, flags }));
}

/** What those commands need. @param {Model} model @param {Plan} plan @returns {string[]} */
export function requirementsOf({ plans: { shared } }, { offer, setting: { machine, terms, rule } }) {
  const index = machine.capability > 0 ? offer.requirements : offer.requirements_of_any_card;
  if (index === undefined) return [];
  return [
    ...shared[index],
    ...(machine.cards.length > 0 && terms.name === "llama.cpp" ? [rule.phrases.card_order] : []),
  ];
}

/** @param {Model} model @param {Plan} plan @returns {string[]} */
export function warningsOfPlan({ plans: { shared } }, { offer, quant, setting: { machine, rule } }) {
  return [
    ...shared[offer.warnings],
    ...(quant.name === "fp8" && !machine.fp8 ? [said(rule.phrases.no_fp8, machine.name)] : []),
  ];
}

/** @param {Setting} setting @param {Plan[]} plans */
export function warningsOfSetting({ machine, second, terms, rule }, plans) {
  const least = Math.min(
    ...plans.filter(({ quant }) => quant.is_candidate).map(({ quant }) => quant.capability),
  );
  const [needed, had] = [least, machine.capability].map((tenths) => (tenths / 10).toFixed(1));
  return [
    second && machine.cards.length === 0 && said(rule.phrases.equal_shares, terms.name),
    ...terms.warnings,
    machine.capability > 0 &&
      machine.capability < least &&
      least < Infinity &&
      said(rule.phrases.old_card, needed, machine.name, had),
  ];
}
