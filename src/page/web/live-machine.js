// What this machine, or any other, can run: the list of `weigh fit`.

import { MODEL_RESETS } from "weigh/catalogue-view.js";
import { html } from "weigh/dom.js";
import { deviceOption } from "weigh/fit-controls.js";
import { count, exact, gibibytes, tokens } from "weigh/format.js";
import { load } from "weigh/live-sources.js";
import { startTask } from "weigh/live-tasks.js";
import { CPU, GIB, OWN_CARD } from "weigh/setting.js";
import { chosen, redraw, select } from "weigh/state.js";
import { card, dropdown, notices, table } from "weigh/widgets.js";

/** @import { Catalogue, Model } from "weigh/types.js" */
/** @typedef {{quant: string, context: number, offload: object | null, tokens_per_second_bound: number | null}} Choice */
/** @typedef {{name: string, count: number, memory_bytes: number, usable_bytes: number}} Detected */
/** @typedef {{device: Detected, warnings: string[], models: {source: string, parameters: number, recommendation: Choice | null}[]}} Listing */

/** By machine; null while it is asked for. @type {Map<string, Listing | null>} */
const listings = new Map();

/** The same machine as Fit takes it. @param {Detected} device @param {Catalogue} catalogue */
function asSelection({ name, count: gpus, memory_bytes: memory }, { rule }) {
  const isKnown = (/** @type {string} */ wanted) => rule.devices.some((device) => device.name === wanted);
  const [first, second = null] = name.split(" + ");
  const size = Math.floor((100 * memory) / GIB) / 100;
  if (isKnown(first)) return { gpu: first, second, gpus };
  return name.includes("CPU") ? { gpu: CPU, ram: size } : { gpu: OWN_CARD, vram: size, gpus };
}

/** @param {Listing} listing @param {Catalogue} catalogue */
function listingTable({ device, models }, catalogue) {
  const machine = Object.fromEntries(Object.entries(asSelection(device, catalogue)));
  const show = (/** @type {string} */ model) =>
    select({ ...MODEL_RESETS, ...machine, model, view: "fit", runtime: null });
  const lines = models.map(({ source, parameters, recommendation: choice }) => [
    html("button", { class: "link", click: () => load(catalogue, source, show) }, source),
    count(parameters),
    choice ? `${choice.quant}${choice.offload ? " with RAM" : ""}` : "too big",
    choice ? tokens(choice.context) : "–",
    choice?.tokens_per_second_bound ? exact(choice.tokens_per_second_bound) : "–",
  ]);
  const columns = [
    { title: "Model" },
    { title: "Parameters", class: "number optional" },
    { title: "Best quant" },
    { title: "Context", class: "number" },
    { title: "Tokens/s at most", class: "number" },
  ];
  return table("Models", columns, lines);
}

/** @param {Model} _model @param {Catalogue} catalogue */
export function machineView(_model, catalogue) {
  const { devices } = catalogue.rule;
  const gpu = chosen("machine", devices, ({ name }) => name)?.name ?? "";
  if (!listings.has(gpu)) {
    listings.set(gpu, null);
    startTask(
      `Planning for ${gpu || "this machine"}`,
      { command: "fit", options: gpu ? { gpu } : {} },
      (listing) => {
        listings.set(gpu, listing);
        redraw();
      },
    );
  }
  const listing = listings.get(gpu);
  return card(
    "What can I run?",
    listing &&
      `For ${listing.device.name}, with ${gibibytes(listing.device.usable_bytes)} usable. The largest that fit well come first.`,
    html(
      "div",
      { class: "controls" },
      dropdown("Machine", "machine", [["", "This machine"], ...devices.map(deviceOption)], gpu),
    ),
    listing && [notices(listing.warnings), listingTable(listing, catalogue)],
  );
}
