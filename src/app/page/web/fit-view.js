// Each quant's memory against a card's line.

import { recommendation } from "weigh/choice.js";
import { html } from "weigh/dom.js";
import { fitControls } from "weigh/fit-controls.js";
import { bytes, capitalised, exact, gibibytes, tokens } from "weigh/format.js";
import { planOf, tokenSeconds } from "weigh/plans.js";
import { currentSetting, sizeWarning } from "weigh/setting.js";
import { chosen, select } from "weigh/state.js";
import { commandsOf, requirementsOf, warningsOfPlan, warningsOfSetting } from "weigh/steps.js";
import { card, command, legend, notices, unbroken, verdict } from "weigh/widgets.js";

/** @import { Child } from "weigh/dom.js" */
/** @import { Plan } from "weigh/plans.js" */
/** @import { Setting } from "weigh/setting.js" */
/** @import { Catalogue, Model } from "weigh/types.js" */
/** @typedef {(model: Model, plan: Plan) => Child} Actions what a served page offers to do with a plan */

const LONGEST_BAR = 1.6; // of the usable memory; a longer one fades out
const VERDICTS = { yes: "fits", tight: "tight", no: "too big" };
/** @type {{part: "weights" | "cache" | "rest", label: string, colour: string}[]} */
const PARTS = [
  { part: "weights", label: "Weights", colour: "blue" },
  { part: "cache", label: "Cache and state", colour: "orange" },
  { part: "rest", label: "Buffers and reserve", colour: "grey" },
];

/** @param {Plan} plan @param {number} scale the bytes of a full bar @param {boolean} isOpen @param {boolean} isBest */
function planButton(plan, scale, isOpen, isBest) {
  const { name, bits, bytes: size, is_stored: isStored } = plan.quant;
  const segments = PARTS.map(({ part, colour, label }) =>
    html("i", {
      class: `paint ${colour}`,
      title: `${label}: ${gibibytes(plan[part])}`,
      style: `width:${Math.min(100, (100 * plan[part]) / scale)}%`,
    }),
  );
  return html(
    "button",
    {
      class: "plan",
      "aria-pressed": isOpen,
      "data-focus": `quant=${name}`,
      click: () => select({ quant: name }),
    },
    html("b", { class: isBest && "best", title: isBest && "Recommended" }, name),
    html("small", {}, `${bytes(size)} · ${isStored ? "as stored" : `${bits.toFixed(2)} bits`}`),
    html(
      "span",
      { class: "track" },
      html("span", { class: plan.total > scale ? "segments cut" : "segments" }, segments),
    ),
    html("span", { class: "number" }, gibibytes(plan.total)),
    verdict(plan.verdict, plan.offload ? "with RAM" : VERDICTS[plan.verdict]),
  );
}

/** @param {Plan} plan @param {Setting} asked */
function explanation(plan, asked) {
  const { setting, onHost } = plan;
  const sum = PARTS.map(({ part, label }) => `${gibibytes(plan[part])} of ${label.toLowerCase()}`);
  const hasSpeed = setting.machine.bandwidth > 0 && setting.terms.generates && plan.verdict !== "no";
  return [
    `With ${tokens(setting.context)} tokens it takes ${sum.join(" + ")}.`,
    onHost > 0 && ` Another ${gibibytes(onHost)} stay in system memory`,
    onHost > 0 && (setting.ramBytes > asked.ramBytes ? `, if that has ${gibibytes(setting.ramBytes)}.` : "."),
    hasSpeed && ` It gives at most ${exact(1 / tokenSeconds(plan))} tokens a second.`,
  ];
}

/** @param {Model} model @param {Plan} plan @param {Setting} asked @param {Actions} [actions] */
const instructions = (model, plan, asked, actions) => [
  html("p", { class: "remark" }, unbroken(explanation(plan, asked).filter(Boolean).join(""))),
  ...notices(warningsOfPlan(model, plan)),
  ...commandsOf(plan).map(command),
  ...requirementsOf(model, plan).map((line) => html("p", { class: "remark requirement" }, line)),
  html("div", {}, actions?.(model, plan)),
];

/** @param {Model} model @param {Setting} setting @param {ReturnType<typeof recommendation>} advice @param {Actions} [actions] */
function adviceCard(model, setting, advice, actions) {
  const options = Object.entries(setting.options).map(([name, value]) => ` --${name} ${value}`);
  const inTerminal = [
    html("h3", {}, "The same plan in a terminal"),
    command(model.fit.command + options.join("")),
  ];
  if (!advice)
    return card(
      "Nothing fits",
      "Try system RAM, more cards or a shorter context. The command below also finds what would fit.",
      inTerminal,
    );
  const { best, reason, runnerUp } = advice;
  return card(
    `Recommended: ${best.quant.name}`,
    `${best.quant.name}, ${reason}.${runnerUp ? ` The runner-up is ${runnerUp.quant.name}.` : ""}`,
    instructions(model, best, setting, actions),
    inTerminal,
  );
}

/** @param {Model} model @param {Catalogue} catalogue @param {Actions} [actions] */
export function fitView(model, catalogue, actions) {
  if (model.plans.runtimes.length === 0) return card("What fits", model.fit.obstacle);
  const setting = currentSetting(model, catalogue.rule);
  const { usable, machine, second } = setting;
  const plans = setting.terms.quants.map((offer) => planOf(model, offer, setting));
  const advice = recommendation(model, setting);
  const best = plans.find(({ offer }) => offer === advice?.best.offer);
  const open = chosen("quant", plans, ({ quant }) => quant.name) ?? best;
  const scale = Math.min(LONGEST_BAR * usable, Math.max(1.04 * usable, ...plans.map(({ total }) => total)));
  const name = `${machine.count > 1 && !second ? `${machine.count} × ` : ""}${capitalised(machine.name)}`;
  /** Another than the recommended one opens in place. @param {Plan} plan */
  const row = (plan) => [
    planButton(plan, scale, plan === open, plan === best),
    plan === open &&
      plan !== best &&
      html("div", { class: "opened" }, instructions(model, plan, setting, actions)),
  ];
  return [
    card(
      "What fits",
      "Memory on the card for one sequence. The reserve is an allowance for the driver, not a measurement.",
      fitControls(model, setting),
      notices([sizeWarning(setting), ...warningsOfSetting(setting, plans)]),
      html(
        "div",
        { class: "plans", style: `--line:${(100 * usable) / scale}%` },
        html("p", { class: "limit" }, html("span", {}, unbroken(`${name}: ${gibibytes(usable)} usable`))),
        plans.map(row),
      ),
      legend(PARTS),
    ),
    adviceCard(model, setting, advice, actions),
  ];
}
