// The page of `weigh view --serve`.

import { catalogueView } from "weigh/catalogue-view.js";
import { planActions, rejoinWriter } from "weigh/live-actions.js";
import { awaitedAnswer } from "weigh/live-fit.js";
import { machineView } from "weigh/live-machine.js";
import { load, sourceForm } from "weigh/live-sources.js";
import { taskList } from "weigh/live-tasks.js";
import { mount, pageData } from "weigh/shell.js";
import { replace, selected } from "weigh/state.js";

/** @type {import("weigh/types.js").Catalogue} */
const catalogue = pageData();
const live = {
  top: [sourceForm(catalogue), taskList],
  views: [{ id: "machine", label: "What can I run?", draw: machineView }],
  server: { awaitedAnswer, planActions },
};
mount(() => catalogueView(catalogue, live));
rejoinWriter();

// The address may name what was typed before a reload.
for (const key of ["model", "with"]) {
  const source = selected(key);
  if (source && !catalogue.models.some(({ name }) => name === source))
    load(catalogue, source, (name) => replace({ [key]: name }));
}
