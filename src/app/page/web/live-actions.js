// Writes a plan's quant, or picks one by measuring.

import { html } from "weigh/dom.js";
import { bytes } from "weigh/format.js";
import { writer } from "weigh/live-client.js";
import { startTask, taskList } from "weigh/live-tasks.js";
import { resultCards, resultsSummary } from "weigh/results-view.js";
import { notices } from "weigh/widgets.js";

/** @import { Order } from "weigh/live-client.js" */
/** @import { Answer, Model, Plan, Results } from "weigh/types.js" */

/** @param {{outputs: {path: string, bytes: number}[], warnings: string[]}} report */
const written = ({ outputs, warnings }) => [
  outputs.map(({ path, bytes: size }) =>
    html("p", {}, "Wrote ", html("code", {}, path), ` (${bytes(size)}).`),
  ),
  notices(warnings),
];

/** @param {Results & Parameters<typeof written>[0]} result of either command */
const outcome = (result) =>
  result.candidates ? [resultsSummary(result), resultCards(result)] : written(result);

/** Follows a job that was started before this page was loaded. */
export async function rejoinWriter() {
  const job = await writer();
  if (job > 0) startTask("Writing a quant", job, outcome);
}

/** @param {string} label @param {string} title @param {Order} order */
function starter(label, title, order) {
  const click = () => {
    startTask(title, order, outcome);
    taskList.scrollIntoView({ block: "nearest" });
  };
  return html("button", { class: "more", click }, label);
}

/** @param {Model} model @param {Answer} answer @param {Plan} plan */
export function planActions({ profile, request, name }, answer, plan) {
  if (!plan.can_write) return null;
  const { setting } = answer;
  const { quant } = plan;
  const source = profile?.repository ?? request.source;
  const revision = request.revision && { revision: request.revision };
  const leftOut = Object.fromEntries(answer.left_out.map((option) => [option, true]));
  const context = `${plan.context ?? answer.context}`;
  // The reasons stand above the buttons.
  const allowed = plan.allow && { allow: plan.allow.join() };
  const anyway = plan.allow ? " anyway" : "";
  const writing = {
    ...revision,
    ...allowed,
    ...leftOut,
    ...(setting.runtime === "ollama" && { ollama: true, context }),
    to: quant,
  };
  // The advice may have changed what was asked for.
  const measuring = {
    ...setting,
    ...revision,
    ...allowed,
    ...(leftOut["no-projector"] && { "no-projector": true }),
    ...(plan.offload && plan.ram_bytes && { ram: `${plan.ram_bytes}B` }),
    context,
    "kv-type": plan.kv_type ?? setting["kv-type"] ?? "f16",
  };
  return html(
    "div",
    { class: "actions" },
    starter(`Write ${quant}${anyway}`, `Writing ${quant} of ${name}`, {
      command: "quantize",
      source,
      options: writing,
    }),
    starter(`Measure ${quant}${anyway}, and keep it if it holds`, `Measuring ${quant} of ${name}`, {
      command: "pick",
      source,
      options: { ...measuring, to: quant },
    }),
    starter(`Pick the lightest that holds${anyway}`, `Picking a quant of ${name}`, {
      command: "pick",
      source,
      options: measuring,
    }),
  );
}
