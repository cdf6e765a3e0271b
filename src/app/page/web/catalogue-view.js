// Some models, one of which is shown in one of the views.

import { compareView } from "weigh/compare-view.js";
import { html } from "weigh/dom.js";
import { fitView } from "weigh/fit-view.js";
import { count } from "weigh/format.js";
import { formulaView } from "weigh/formula-view.js";
import { modelHeader } from "weigh/model-header.js";
import { sharesView } from "weigh/shares-view.js";
import { masthead } from "weigh/shell.js";
import { stackView } from "weigh/stack-view.js";
import { chosen } from "weigh/state.js";
import { tensorsView } from "weigh/tensors-view.js";
import { dropdown, link } from "weigh/widgets.js";

/** @import { Child } from "weigh/dom.js" */
/** @import { Server } from "weigh/fit-view.js" */
/** @import { Catalogue, Model } from "weigh/types.js" */
/** @typedef {{id: string, label: string, draw: (model: Model, catalogue: Catalogue, server?: Server) => Child}} View */

/** @type {View[]} */
const VIEWS = [
  { id: "stack", label: "Stack", draw: stackView },
  { id: "shares", label: "Shares", draw: sharesView },
  { id: "formula", label: "Formula", draw: formulaView },
  { id: "fit", label: "Fit", draw: fitView },
  { id: "compare", label: "Compare", draw: compareView },
  { id: "tensors", label: "Tensors", draw: tensorsView },
];

/** What belongs to one model alone. */
export const MODEL_RESETS = { block: null, group: null, row: null, quant: null };

/** @param {Model} model @param {Catalogue} catalogue */
function picker(model, catalogue) {
  return dropdown(
    "Model",
    "model",
    catalogue.models.map(({ name, parameters }) => [name, `${name} · ${count(parameters.backbone)}`]),
    model.name,
    MODEL_RESETS,
  );
}

/** @param {Catalogue} catalogue @param {{top?: Child, views?: View[], server?: Server}} live what a server adds */
export function catalogueView(catalogue, live = {}) {
  const views = [...VIEWS, ...(live.views ?? [])];
  const model = chosen("model", catalogue.models, ({ name }) => name) ?? catalogue.models[0];
  const view = chosen("view", views, ({ id }) => id) ?? views[0];
  return [
    masthead(catalogue.models.length > 1 && picker(model, catalogue)),
    live.top,
    modelHeader(model, catalogue.date),
    html(
      "nav",
      { class: "tabs", "aria-label": "Views" },
      views.map(({ id, label }) => link({ view: id }, { "aria-current": id === view.id }, label)),
    ),
    html("main", { tabindex: -1 }, view.draw(model, catalogue, live.server)),
  ];
}
