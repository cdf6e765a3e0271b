// The page of `weigh eval --html` and `weigh pick --html`.

import { html } from "weigh/dom.js";
import { resultCards, resultsSummary } from "weigh/results-view.js";
import { masthead, mount, pageData } from "weigh/shell.js";

/** @type {import("weigh/types.js").Results} */
const results = pageData();

mount(() => [
  masthead(),
  html("header", {}, html("h1", {}, `Quants of ${results.baseline.label}`), resultsSummary(results)),
  html("main", { tabindex: -1 }, resultCards(results)),
]);
