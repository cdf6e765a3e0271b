// What both pages share: their data, the masthead, the theme, and drawing again when the selection changes.

import { html } from "weigh/dom.js";
import { chosen, select } from "weigh/state.js";

/** @import { Child } from "weigh/dom.js" */

const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");
export const IS_NARROW = matchMedia("(max-width: 700px)");

const theme = () => chosen("theme", ["light", "dark"]) ?? (PREFERS_DARK.matches ? "dark" : "light");

export const pageData = () => JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @param {Child} [picker] */
export function masthead(picker) {
  const other = theme() === "dark" ? "light" : "dark";
  return html(
    "div",
    { class: "masthead" },
    html("span", { class: "wordmark" }, "weigh"),
    picker,
    html("button", {
      "aria-label": `Use the ${other} theme`,
      "data-focus": "theme",
      class: "theme",
      click: () => select({ theme: other }),
    }),
  );
}

/** @param {() => Child[]} content */
export function mount(content) {
  function draw() {
    const focus = document.activeElement?.getAttribute("data-focus");
    document.documentElement.dataset.theme = theme();
    document.body.replaceChildren(html("div", { class: "page" }, ...content()));
    document.title = `${document.querySelector("h1")?.textContent} · weigh`;
    if (!focus) return;
    const successor =
      document.querySelector(`[data-focus="${CSS.escape(focus)}"]`) ?? document.querySelector("main");
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  }
  addEventListener("popstate", draw);
  for (const query of [PREFERS_DARK, IS_NARROW]) query.addEventListener("change", draw);
  draw();
}
