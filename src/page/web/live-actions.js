// Writes a plan's quant, or picks one by measuring.

import { html } from "weigh/dom.js";
import { bytes } from "weigh/format.js";
import { startTask, taskList } from "weigh/live-tasks.js";
import { resultCards, resultsSummary } from "weigh/results-view.js";
import { notices } from "weigh/widgets.js";

/** @import { Plan } from "weigh/plans.js" */
/** @import { Model, Results } from "weigh/types.js" */

/** @param {{outputs: {path: string, bytes: number}[], warnings: string[]}} report */
const written = ({ outputs, warnings }) => [
  outputs.map(({ path, bytes: size }) =>
    html("p", {}, "Wrote ", html("code", {}, path), ` (${bytes(size)}).`),
  ),
  notices(warnings),
];

/** @param {Results} results */
const picked = (results) => [resultsSummary(results), resultCards(results)];

/** @param {string} label @param {Parameters<typeof startTask>} task */
function starter(label, ...task) {
  const click = () => {
    startTask(...task);
    taskList.scrollIntoView({ block: "nearest" });
  };
  return html("button", { class: "more", click }, label);
}

/** @param {Model} model @param {Plan} plan */
export function planActions(model, { offer, quant, setting }) {
  if (!offer.is_written) return null;
  const source = model.profile?.repository ?? model.source;
  const leftOut = Object.fromEntries(setting.terms.left_out.map((option) => [option, true]));
  const forOllama = setting.terms.name === "ollama" && { ollama: true, context: `${setting.context}` };
  const measuring = { ...setting.options, ...(leftOut["no-projector"] && { "no-projector": true }) };
  return html(
    "div",
    { class: "actions" },
    starter(
      `Write ${quant.name}`,
      `Writing ${quant.name} of ${source}`,
      { command: "quantize", source, options: { to: quant.name, ...leftOut, ...forOllama } },
      written,
    ),
    starter(
      `Measure ${quant.name}, and keep it if it holds`,
      `Measuring ${quant.name} of ${source}`,
      { command: "pick", source, options: { ...measuring, to: quant.name } },
      picked,
    ),
    starter(
      "Pick the lightest that holds",
      `Picking a quant of ${source}`,
      { command: "pick", source, options: measuring },
      picked,
    ),
  );
}
