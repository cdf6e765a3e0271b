// Each quant's memory against a card's line.

import { html } from "weigh/dom.js";
import { bytes, gibibytes, tokens } from "weigh/format.js";
import { bestOf, currentSetting, plansOf } from "weigh/plans.js";
import { chosen, select } from "weigh/state.js";
import { card, command, dropdown, legend, notices, switcher, verdict } from "weigh/widgets.js";

/** @import { Plan, Setting } from "weigh/plans.js" */
/** @import { Catalogue, Model } from "weigh/types.js" */

const LONGEST_BAR = 1.6; // of the usable memory; a longer one fades out
const VERDICTS = { yes: "fits", tight: "tight", no: "too big" };
/** @type {{part: "weights" | "cache" | "rest", label: string, colour: string}[]} */
const PARTS = [
  { part: "weights", label: "Weights", colour: "blue" },
  { part: "cache", label: "Cache and state", colour: "orange" },
  { part: "rest", label: "Buffers and reserve", colour: "grey" },
];

/** @param {Model} model @param {Setting} setting */
function controls(model, { runtime, devices, sizes, machine, cacheTypes, cacheType, context }) {
  /** @param {Setting["machine"]} single */
  const named = ({ device, memory_bytes: memory }) =>
    device.endsWith("GB") ? device : `${device} · ${Math.round(memory / 2 ** 30)} GiB`;
  return html(
    "div",
    { class: "controls" },
    switcher(
      "Runtime",
      "runtime",
      model.fit.runtimes.map(({ name }) => [name, name]),
      runtime.name,
    ),
    dropdown(
      "Card",
      "gpu",
      devices.map((single) => [single.device, named(single)]),
      machine.device,
      { quant: null },
    ),
    sizes.length > 1 &&
      switcher(
        "How many",
        "gpus",
        sizes.map(({ count }) => [count, String(count)]),
        machine.count,
      ),
    dropdown(
      "Context",
      "context",
      model.fit.contexts.map((length) => [length, `${tokens(length)} tokens`]),
      context,
    ),
    switcher(
      "Cache type",
      "cache",
      cacheTypes.map((type) => [type, type]),
      cacheType,
    ),
  );
}

/** @param {Plan} plan @param {number} scale the bytes of a full bar @param {boolean} isOpen */
function planButton(plan, scale, isOpen) {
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
    html("b", {}, name),
    html("small", {}, `${bytes(size)} · ${isStored ? "as stored" : `${bits.toFixed(2)} bits`}`),
    html(
      "span",
      { class: "track" },
      html("span", { class: plan.total > scale ? "segments cut" : "segments" }, segments),
    ),
    html("span", { class: "number" }, gibibytes(plan.total)),
    verdict(plan.verdict, VERDICTS[plan.verdict]),
  );
}

/** @param {Model} model @param {Setting} setting */
function fitCommand(model, { runtime, machine, context, cacheType }) {
  const gpus = machine.count > 1 ? ` --gpus ${machine.count}` : "";
  const gpu = machine.device.toLowerCase().replaceAll(" ", "-");
  return `${model.fit.command} --gpu ${gpu}${gpus} -c ${context} --kv-type ${cacheType} --runtime ${runtime.name}`;
}

/** @param {Plan} plan @param {Catalogue} catalogue */
function instructions({ quant, serveFlags }, catalogue) {
  if (!quant.serve)
    return html(
      "p",
      { class: "remark" },
      "weigh alone does not write this one. For the quant that it recommends, the command below lists the steps.",
    );
  return [quant.write && command(quant.write), command(quant.serve + catalogue.serve_flags[serveFlags])];
}

/** @param {Plan} plan @param {boolean} isBest */
function explanation(plan, isBest) {
  const sum = PARTS.map(({ part, label }) => `${gibibytes(plan[part])} of ${label.toLowerCase()}`).join(
    " + ",
  );
  const onHost = plan.quant.bytes - plan.weights;
  return [
    isBest &&
      (plan.verdict === "yes"
        ? "The highest precision that leaves a tenth of the memory free. "
        : "The lightest that fits, with under a tenth of the memory free. "),
    `It takes ${sum}.`,
    onHost > 0 && ` The embedding's ${gibibytes(onHost)} stay in system memory.`,
    plan.quant.bits < 4 && " Below 4 bits quality falls fast: measure it with weigh eval.",
  ];
}

/** @param {Model} model @param {Catalogue} catalogue */
export function fitView(model, catalogue) {
  if (model.fit.runtimes.length === 0) return card("What fits", model.fit.obstacle);
  const setting = currentSetting(model, catalogue);
  const { device, count, usable_bytes: usable } = setting.machine;
  const plans = plansOf(model, setting);
  const best = bestOf(plans);
  const open = chosen("quant", plans, ({ quant }) => quant.name) ?? best;
  const scale = Math.min(LONGEST_BAR * usable, Math.max(1.04 * usable, ...plans.map(({ total }) => total)));
  return [
    card(
      "What fits",
      "Memory on the card for one sequence. The reserve is an allowance for the driver, not a measurement.",
      controls(model, setting),
      notices([setting.runtime.estimate && "These sizes are estimated from the weights' roles."]),
      html(
        "div",
        { class: "plans", style: `--line:${(100 * usable) / scale}%` },
        html(
          "p",
          { class: "limit" },
          html("span", {}, `${count > 1 ? `${count} × ` : ""}${device}: ${gibibytes(usable)} usable`),
        ),
        plans.map((plan) => planButton(plan, scale, plan === open)),
      ),
      legend(PARTS),
    ),
    card(
      open ? `${open === best ? "Recommended: " : ""}${open.quant.name}` : "Nothing fits",
      open
        ? explanation(open, open === best)
        : "Try more cards, a shorter context or a smaller cache type. The command below also finds what would fit.",
      open && instructions(open, catalogue),
      html("h3", {}, "The same plan in a terminal"),
      command(fitCommand(model, setting)),
    ),
  ];
}
