// The variants of a sweep or a gate, side by side. The other cards describe the best one, or a gate's new side.

/** @import { Failure, Result, Variant } from "../types.js" */
import { h } from "../dom.js";
import { capitalized, formatNanoseconds, formatPercent } from "../format.js";
import { VERDICTS } from "../status.js";
import { table } from "../table.js";
import { card } from "./parts.js";

/** @param {number} percent */
const signed = (percent) => (percent < 0 ? "" : "+") + formatPercent(percent);

/**
 * @param {Variant} variant
 * @param {Failure | undefined} failure
 */
function failureNote({ verdict }, failure) {
  return h("span", { class: "bad" }, VERDICTS[verdict].word, failure?.cause && `: ${failure.cause}`);
}

/** @param {Result} result */
export function variantsCard({ variants = [], summary }) {
  const failures = new Map(summary.failures.map((failure) => [failure.variant, failure]));
  /** @param {Variant} one */
  const note = (one) =>
    one.verdict === "passed"
      ? capitalized(summary.variant_notes[variants.indexOf(one)])
      : failureNote(one, failures.get(one.name));
  /** @param {Variant} one */
  const change = (one) => one !== variants[0] && one.change && signed(one.change.percent);
  return (
    variants.length > 0 &&
    card(
      { id: "variants", title: "Variants" },
      table(
        "Variants",
        variants,
        [
          { title: "Variant", kind: "name", cell: (one) => one.name },
          { title: "Time", kind: "number", cell: (one) => one.time_ns !== null && formatNanoseconds(one.time_ns) },
          { title: "Change", kind: "number", cell: change },
          { title: "Note", kind: "text", cell: note },
        ],
        // The failed variants come last, and must not hide behind a button.
        variants.length,
      ),
    )
  );
}
