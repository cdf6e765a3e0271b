// The controls that choose a runtime, a machine and its work.

import { html } from "weigh/dom.js";
import { tokens } from "weigh/format.js";
import { CPU, GIB, MOST_GIB, OWN_CARD } from "weigh/setting.js";
import { replace, selected } from "weigh/state.js";
import { dropdown, switcher } from "weigh/widgets.js";

/** @import { Setting } from "weigh/setting.js" */
/** @import { Device, Model } from "weigh/types.js" */
/** @import { Option } from "weigh/widgets.js" */

/** @type {Record<string, string>} */
const OTHER_MACHINES = { [OWN_CARD]: "Another size…", [CPU]: "CPU only" };

/** @param {Device} device @returns {Option} */
export const deviceOption = ({ name, memory_bytes: memory }) => [
  name,
  name.endsWith("GB") ? name : `${name} · ${Math.round(memory / GIB)} GiB`,
];

/** @param {(string | number)[]} values @returns {Option[]} */
const plain = (values) => values.map((value) => [value, String(value)]);

/** @param {string} label @param {string} key @param {string} placeholder what holds while it is empty */
function sizeField(label, key, placeholder) {
  const box = html("input", {
    type: "number",
    min: 0,
    max: MOST_GIB,
    step: "any",
    placeholder,
    value: selected(key) ?? "",
    "data-focus": key,
    input: () => replace({ [key]: box.value || null }),
  });
  return html("label", { class: "field size" }, html("span", {}, label), box);
}

/** @param {Model} model @param {Setting} setting */
export function fitControls(model, setting) {
  const { devices, others, gpu, partners, counts, cacheTypes, options } = setting;
  const machines = [
    ...others.map((name) => /** @type {Option} */ ([name, OTHER_MACHINES[name]])),
    ...devices.map(deviceOption),
  ];
  const contexts = model.fit.contexts.map(
    (length) => /** @type {Option} */ ([length, `${tokens(length)} tokens`]),
  );
  return html(
    "div",
    { class: "controls" },
    switcher("Runtime", "runtime", plain(model.plans.runtimes.map(({ name }) => name)), setting.terms.name),
    dropdown("Card", "gpu", machines, gpu, { quant: null }),
    gpu === OWN_CARD && sizeField("Its memory, GiB", "vram", options.vram),
    counts.length > 1 && switcher("How many", "gpus", plain(counts), setting.machine.count),
    partners.length > 0 &&
      dropdown(
        "Beside it",
        "second",
        [["", "No other kind"], ...partners.map(deviceOption)],
        setting.second?.name ?? "",
      ),
    setting.takesRam && sizeField("System RAM, GiB", "ram", options.ram ?? "not given"),
    dropdown(
      "Context",
      "context",
      [["", `Usual (${tokens(setting.ownContext)})`], ...contexts],
      setting.namedContext ?? "",
    ),
    cacheTypes.length > 1 &&
      switcher("Cache type", "cache", plain(["auto", ...cacheTypes]), setting.namedCache ?? "auto"),
  );
}
