// The variants of a sweep or a gate, side by side. The other cards tell of the best one, or of a gate's new side.

/** @import { Variant } from "../types.js" */
import { h } from "../dom.js";
import { formatNanoseconds, formatPercent } from "../format.js";
import { VERDICTS } from "../status.js";
import { table } from "../table.js";
import { card } from "./parts.js";

/** @param {number} percent */
const signed = (percent) => (percent < 0 ? "" : "+") + formatPercent(percent);

/** @param {Variant} variant */
function noteOn({ verdict, reason, within_noise }) {
  if (verdict !== "passed") return h("span", { class: "bad" }, VERDICTS[verdict].word, reason && `: ${reason}`);
  return within_noise && "Within noise of the first";
}

/** @param {Variant[]} variants */
export function variantsCard(variants = []) {
  /** @param {(variant: Variant) => string | Node | false | null} cell */
  const unlessFirst = (cell) => (/** @type {Variant} */ one) =>
    (one !== variants[0] || one.verdict !== "passed") && cell(one);
  return (
    variants.length > 0 &&
    card(
      { id: "variants", title: "Variants" },
      table("Variants", variants, [
        { title: "Variant", kind: "name", cell: (one) => one.name },
        { title: "Time", kind: "number", cell: (one) => one.time_ns !== null && formatNanoseconds(one.time_ns) },
        { title: "Change", kind: "number", cell: unlessFirst((one) => one.change && signed(one.change.percent)) },
        { title: "Note", kind: "text", cell: unlessFirst(noteOn) },
      ]),
    )
  );
}
