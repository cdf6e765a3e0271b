// Every tensor, to search and sort.

import { html } from "weigh/dom.js";
import { bytes, counted } from "weigh/format.js";
import { groupLook } from "weigh/palette.js";
import { matching, tally } from "weigh/rows.js";
import { chosen, remember, select, selected } from "weigh/state.js";
import { COLUMNS, tensorTable } from "weigh/tensor-table.js";
import { card } from "weigh/widgets.js";

/** @import { Model, Row } from "weigh/types.js" */

const NAME_ORDER = new Intl.Collator("en", { numeric: true });

/** Each word must be in the name, or be the type or the group. @param {Row[]} rows @param {string} search */
function found(rows, search) {
  for (const word of search.toLowerCase().split(/\s+/).filter(Boolean)) {
    rows = rows.flatMap((row) => {
      const labels = [row.type, row.group, `${row.group}:`, groupLook(row.group).label];
      return labels.some((label) => label.toLowerCase() === word) ? row : (matching(row, word) ?? []);
    });
  }
  return rows;
}

/** @param {Row[]} rows */
function sortedTable(rows) {
  const column = chosen("sort", COLUMNS, ({ title }) => title) ?? COLUMNS[COLUMNS.length - 1];
  const order = chosen("order", ["ascending", "descending"]) ?? "descending";
  const keyed = rows.map((row) => ({ row, key: column.key(row) }));
  keyed.sort(({ key: a }, { key: b }) =>
    typeof a === "number" ? a - Number(b) : NAME_ORDER.compare(a, String(b)),
  );
  if (order === "descending") keyed.reverse();

  const headings = COLUMNS.map((other) => {
    const descends = other === column ? order === "ascending" : other.class.includes("number");
    const click = () => select({ sort: other.title, order: descends ? "descending" : "ascending" });
    const title = html("button", { "data-focus": `sort=${other.title}`, click }, other.title);
    return { title, class: other.class, sort: other === column ? order : undefined };
  });
  return tensorTable(
    keyed.map(({ row }) => row),
    headings,
  );
}

/** @param {Model} model */
export function tensorsView(model) {
  const summary = html("p", { class: "remark", role: "status" });
  const results = html("div");
  const box = html("input", {
    type: "search",
    "aria-label": "Search tensors",
    "data-focus": "search",
    placeholder: "Search names, groups and types",
    value: selected("search") ?? "",
    input: () => {
      remember({ search: box.value || null });
      show();
    },
  });
  function show() {
    const rows = found(model.tensors, box.value);
    const sum = tally(rows);
    summary.textContent =
      rows.length === 0
        ? "No tensor matches."
        : `${counted(sum.tensors, "tensor")}, ${counted(sum.parameters, "parameter")}, ${bytes(sum.bytes)}`;
    results.replaceChildren(sortedTable(rows));
  }
  show();
  return card(
    "Tensors",
    "Tensors that differ only in their numbers share a line. A packed weight counts as one, with its scales.",
    html("div", { class: "controls" }, box, summary),
    results,
  );
}
