// Tables from a list of columns. Where there is little room, table.css folds each row into a block.

/** @import { Child } from "./dom.js" */
import { appendSome, h } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {"name" | "number" | "text" | "prose" | "plot" | "bare"} kind `name` heads its row. When the row is folded,
 *   `bare` needs no label, and `prose` gets a line of its own.
 * @property {(row: Row) => Child} cell
 * @property {Child} [head] shown in place of the title
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row} row
 */
export function tableRow(columns, row) {
  const cells = columns.map(({ title, kind, cell }) =>
    kind === "name"
      ? h("th", { class: kind, scope: "row" }, cell(row))
      : h("td", { class: kind, "data-title": title }, cell(row)),
  );
  return h("tr", {}, cells);
}

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {HTMLTableSectionElement} body
 */
export function tableAround(label, columns, body) {
  const heads = columns.map(({ title, kind, head }) =>
    h("th", { class: kind, scope: "col" }, head && h("span", { class: "unseen" }, title), head ?? title),
  );
  return h("div", { class: "table" }, h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, heads)), body));
}

/**
 * Leaves out the columns that no row fills, and keeps the rows beyond `limit` behind a button.
 * @template Row
 * @param {string} label
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 */
export function table(label, rows, columns, limit = 20) {
  if (rows.length === 0) return null;
  const filled = columns.filter(({ cell }) => rows.some(cell));
  const body = h("tbody");
  const more = appendSome(body, rows, (row) => tableRow(filled, row), limit);
  return h("div", {}, tableAround(label, filled, body), more);
}
