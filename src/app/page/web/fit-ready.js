// The settings that a page without a server has an answer for.

import { html } from "weigh/dom.js";
import { machineName } from "weigh/fit-controls.js";
import { tokens } from "weigh/format.js";
import { selectionOf } from "weigh/setting.js";
import { card, link } from "weigh/widgets.js";

/** @import { Answer, Model } from "weigh/types.js" */

/** @param {Answer} answer */
const machineOf = ({ setting }) =>
  machineName(setting) + (setting.ram ? `, ${Number(Number(setting.ram).toFixed(2))} GiB of RAM` : "");

/** @param {Answer} answer */
const workOf = ({ setting }) =>
  [setting.runtime, setting.context && tokens(Number(setting.context)), setting["kv-type"]]
    .filter(Boolean)
    .join(" ");

/** @param {Model} model @param {Answer} [current] */
export function readyCard(model, current) {
  const { answers } = model.fit;
  const line = (/** @type {string} */ machine) =>
    html(
      "p",
      { class: "ready", role: "group", "aria-label": machine },
      html("b", {}, machine),
      answers
        .filter((answer) => machineOf(answer) === machine)
        .map((answer) =>
          link(selectionOf(answer.setting, model), { "aria-current": answer === current }, workOf(answer)),
        ),
    );
  return card(
    "Answers in this page",
    [
      "For any other setting, run the command above, or get a live page with ",
      html("code", { class: "whole" }, "weigh view --serve"),
      ".",
    ],
    [...new Set(answers.map(machineOf))].map(line),
  );
}
