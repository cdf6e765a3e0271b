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
/** @typedef {{quant: string, context: number, offload: object | null, ram_bytes: number, tokens_per_second_bound: number | null}} Choice */
/** @typedef {{name: string, known_as: string[], cpu: boolean, count: number, memory_bytes: number, usable_bytes: number}} Detected */
/** @typedef {{device: Detected, warnings: string[], models: {source: string, parameters: number, recommendation: Choice | null}[]}} Listing */

const CARD_COUNTS = [8, 4, 3, 2];

/** By machine; null while it is asked for. @type {Map<string, Listing | null>} */
const listings = new Map();

/** The nearest to it that Fit offers. @param {Detected} device @param {Choice | null} choice */
function asSelection({ known_as: names, cpu, count: cards, memory_bytes: memory }, choice) {
  const inGib = (/** @type {number} */ size) => Math.floor((100 * size) / GIB) / 100;
  return {
    gpu: cpu ? CPU : (names[0] ?? OWN_CARD),
    second: names.at(1) ?? null,
    gpus: CARD_COUNTS.find((offered) => offered <= cards) ?? 1,
    vram: inGib(memory),
    ram: cpu ? inGib(memory) : choice?.offload ? inGib(choice.ram_bytes) : "",
    runtime: "llama.cpp",
    context: "",
    "kv-type": "",
  };
}

/** @param {Listing} listing @param {Catalogue} catalogue */
function listingTable({ device, models }, catalogue) {
  /** @param {string} source @param {Choice | null} choice */
  const show = (source, choice) =>
    load(
      catalogue,
      source,
      (model) => select({ ...MODEL_RESETS, ...asSelection(device, choice), model, view: "fit" }),
      "profile",
    );
  const lines = models.map(({ source, parameters, recommendation: choice }) => [
    html("button", { class: "link", click: () => show(source, choice) }, source),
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
  const { devices } = catalogue;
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
    ).then(() => listings.get(gpu) ?? listings.delete(gpu));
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
