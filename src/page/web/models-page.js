// The page of `weigh view`.

import { compareView } from "weigh/compare-view.js";
import { html } from "weigh/dom.js";
import { fitView } from "weigh/fit-view.js";
import { count } from "weigh/format.js";
import { formulaView } from "weigh/formula-view.js";
import { modelHeader } from "weigh/model-header.js";
import { sharesView } from "weigh/shares-view.js";
import { masthead, mount, pageData } from "weigh/shell.js";
import { stackView } from "weigh/stack-view.js";
import { chosen } from "weigh/state.js";
import { tensorsView } from "weigh/tensors-view.js";
import { dropdown, link } from "weigh/widgets.js";

/** @import { Child } from "weigh/dom.js" */
/** @import { Catalogue, Model } from "weigh/types.js" */

/** @type {{id: string, label: string, draw: (model: Model, catalogue: Catalogue) => Child}[]} */
const VIEWS = [
  { id: "stack", label: "Stack", draw: stackView },
  { id: "shares", label: "Shares", draw: sharesView },
  { id: "formula", label: "Formula", draw: formulaView },
  { id: "fit", label: "Fit", draw: fitView },
  { id: "compare", label: "Compare", draw: compareView },
  { id: "tensors", label: "Tensors", draw: tensorsView },
];

/** @type {Catalogue} */
const catalogue = pageData();

/** @param {Model} model */
function picker(model) {
  return dropdown(
    "Model",
    "model",
    catalogue.models.map(({ name, parameters }) => [name, `${name} · ${count(parameters.backbone)}`]),
    model.name,
    { block: null, group: null, row: null, quant: null },
  );
}

mount(() => {
  const model = chosen("model", catalogue.models, ({ name }) => name) ?? catalogue.models[0];
  const view = chosen("view", VIEWS, ({ id }) => id) ?? VIEWS[0];
  return [
    masthead(catalogue.models.length > 1 && picker(model)),
    modelHeader(model, catalogue.date),
    html(
      "nav",
      { class: "tabs", "aria-label": "Views" },
      VIEWS.map(({ id, label }) => link({ view: id }, { "aria-current": id === view.id }, label)),
    ),
    html("main", { tabindex: -1 }, view.draw(model, catalogue)),
  ];
});
