// The box in which any source is typed, with its suggestions.

import { MODEL_RESETS } from "weigh/catalogue-view.js";
import { html } from "weigh/dom.js";
import { run } from "weigh/live-client.js";
import { startTask } from "weigh/live-tasks.js";
import { redraw, select } from "weigh/state.js";

/** @import { Catalogue } from "weigh/types.js" */

const TYPING_PAUSE = 200; // in milliseconds

/**
 * Adds a source to the catalogue, or reads it anew.
 * @param {Catalogue} catalogue @param {string} source @param {(name: string) => void} then
 * @param {"view" | "profile"} command
 */
export function load({ models, setting }, source, then, command = "view") {
  startTask(
    `Reading ${source}`,
    { command, source, options: setting },
    (/** @type {Catalogue} */ { models: [model] }) => {
      const address = model.request.source;
      const known = models.findIndex(
        ({ request, profile }) =>
          request.source === address && !request.revision && !profile === !model.profile,
      );
      // Under its address, a reload can read it again.
      let name = models[known]?.name ?? address;
      while (known < 0 && models.some((other) => other.name === name)) name = `./${name}`;
      // What was typed may have a signature, which the address lacks.
      const request = { source: source.includes("?") ? source : address, revision: null };
      models[known < 0 ? models.length : known] = { ...model, name, request };
      then(name);
    },
  );
}

/** What is on this machine comes at once, and what the Hub has when it answers. @param {HTMLInputElement} box @param {HTMLElement} list */
function suggest(box, list) {
  let typing = new AbortController();
  box.addEventListener("input", async () => {
    typing.abort();
    const { signal } = (typing = new AbortController());
    const source = box.value.trim();
    const options = async (/** @type {string} */ command) => {
      // One can do without suggestions.
      const answer = await run({ command, source }, signal).catch(() => null);
      return (answer?.names ?? []).map((/** @type {string} */ value) => html("option", { value }));
    };
    const here = await options("suggest");
    if (!signal.aborted) list.replaceChildren(...here);
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
    // A path or an address is nothing to tell the Hub of.
    if (signal.aborted || !/^\w[\w.-]+(\/[\w.-]*)?$/.test(source)) return;
    const onHub = await options("search");
    if (!signal.aborted) list.append(...onHub);
  });
}

/** @param {Catalogue} catalogue */
export function sourceForm(catalogue) {
  const list = html("datalist", { id: "sources" });
  const box = html("input", {
    list: "sources",
    required: true,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": "Source",
    "data-focus": "source",
    placeholder: "Any model: owner/name, a link or a path",
  });
  suggest(box, list);
  const compare = html("button", { class: "more", "data-focus": "compare" }, "Compare with it");
  let latest = 0;
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    const compares = event instanceof SubmitEvent && event.submitter === compare;
    const turn = ++latest;
    // A slow source joins the list, but does not push aside one that was asked for later.
    load(catalogue, box.value.trim(), (name) => {
      if (turn < latest) redraw();
      else select(compares ? { view: "compare", with: name } : { ...MODEL_RESETS, model: name });
    });
  }
  return html(
    "form",
    { class: "source", submit },
    box,
    list,
    html("button", { class: "more", "data-focus": "open" }, "Open"),
    compare,
  );
}
