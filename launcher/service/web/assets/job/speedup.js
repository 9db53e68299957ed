// How a speed-up over the baseline is shown.

/** @import { Column } from "../table.js" */
/** @import { Speedup } from "../types.js" */
import { h } from "../dom.js";
import { formatFactor } from "../format.js";

/** @param {Speedup} speedup */
export const speedupValue = ({ value }) => `${formatFactor(value)}×`;

/** @param {Speedup} speedup */
function speedupCell(speedup) {
  const { low, high } = speedup;
  const bounds = low !== null && high !== null && `${formatFactor(low)} to ${formatFactor(high)}`;
  return h("div", {}, h("b", {}, speedupValue(speedup)), bounds && h("p", { class: "small muted" }, bounds));
}

/** @type {Column<{speedup?: Speedup | null}>} */
export const SPEEDUP_COLUMN = {
  title: "Speed-up",
  kind: "number",
  cell: ({ speedup }) => speedup && speedupCell(speedup),
};
