// Asks the program for an answer that Fit lacks.

import { html } from "weigh/dom.js";
import { run } from "weigh/live-client.js";
import { optionWords } from "weigh/setting.js";
import { redraw, selected } from "weigh/state.js";
import { notices } from "weigh/widgets.js";

/** @import { Catalogue, Model, Options } from "weigh/types.js" */
/** @typedef {{model: Model, setting: Options, stop: AbortController, error?: string}} Question */

const PAUSE = 150; // in milliseconds; typing, or a held arrow key, asks only once

/** Only the latest is worth the server's time. @type {Question | undefined} */
let latest;

/** The answer is kept with its own model and setting, so a late one is never shown for another. @param {Question} question */
async function ask(question) {
  const { model, setting, stop } = question;
  await new Promise((resolve) => setTimeout(resolve, PAUSE));
  if (stop.signal.aborted) return;
  const { source, revision } = model.request;
  const options = { ...setting, ...(revision && { revision }) };
  try {
    /** @type {Catalogue | null} */
    const result = await run({ command: model.profile ? "profile" : "view", source, options }, stop.signal);
    if (!result || stop.signal.aborted) return;
    const { answers, obstacle } = result.models[0].fit;
    const error = obstacle ?? answers[0].error;
    if (error) question.error = error;
    else model.fit.answers.push({ ...answers[0], setting });
  } catch (error) {
    question.error = /** @type {Error} */ (error).message;
  }
  if (question === latest && selected("view") === "fit") redraw();
}

function askAgain() {
  latest = undefined;
  redraw();
}

/** What stands in place of the answer until it has come. @param {Model} model @param {Options} setting */
export function awaitedAnswer(model, setting) {
  if (latest?.model !== model || optionWords(latest.setting) !== optionWords(setting)) {
    latest?.stop.abort();
    latest = { model, setting, stop: new AbortController() };
    ask(latest);
  }
  return latest.error
    ? [...notices([latest.error]), html("button", { class: "more", click: askAgain }, "Try again")]
    : html("p", { class: "remark waiting", role: "status" }, "Planning…");
}
