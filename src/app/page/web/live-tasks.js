// The list of what the server is doing or has done, with progress and a way to cancel.

import { html } from "weigh/dom.js";
import { capitalised } from "weigh/format.js";
import { run } from "weigh/live-client.js";
import { notices } from "weigh/widgets.js";

/** @import { Child } from "weigh/dom.js" */
/** @import { Order } from "weigh/live-client.js" */

/** It outlives each drawing of the page. */
export const taskList = html("div", { class: "tasks" });

/**
 * @param {string} title @param {Order | number} order
 * @param {(result: any) => Child | void} finish returns what stays in the list, if anything should
 */
export async function startTask(title, order, finish) {
  const stop = new AbortController();
  const status = html("span", { class: "remark", role: "status" });
  const progress = html("progress", { "aria-label": "Progress" });
  const button = html("button", { class: "more", click: () => stop.abort() }, "Cancel");
  const task = html(
    "section",
    { class: "task", "aria-label": title },
    html("div", { class: "task-line" }, html("b", {}, title), status, progress, button),
  );
  taskList.prepend(task);
  /** @type {Child | void} */
  let outcome;
  try {
    const result = await run(order, stop.signal, ({ stage, done, total, note }) => {
      status.textContent = capitalised(note || (total > 0 ? stage : ""));
      if (total > 0) progress.value = done / total;
      else progress.removeAttribute("value");
    });
    outcome = result ? finish(result) : html("p", { class: "remark" }, "Cancelled.");
  } catch (error) {
    outcome = notices([capitalised(/** @type {Error} */ (error).message)]);
  }
  if (!outcome) return task.remove();
  for (const element of [status, progress]) element.remove();
  button.replaceWith(html("button", { class: "more", click: () => task.remove() }, "Close"));
  task.append(html("div", { role: "status" }, outcome));
}
