// The variants of a sweep or a gate, side by side. The other cards describe the best one, or a gate's new side.

/** @import { Column } from "../table.js" */
/** @import { Change, Result, Variant } from "../types.js" */
import { h } from "../dom.js";
import { capitalized, formatChange } from "../format.js";
import { badge, VERDICTS } from "../status.js";
import { table } from "../table.js";
import { card, failureNote, specElement, time } from "./parts.js";
import { SPEEDUP_COLUMN } from "./speedup.js";

/**
 * @template Row
 * @param {(row: Row) => Change | null} changeOf
 * @returns {Column<Row>[]}
 */
function changeColumns(changeOf) {
  /** @param {Row} row */
  const percent = (row) => {
    const change = changeOf(row);
    return change && formatChange(change.percent);
  };
  /** @param {Row} row */
  const bounds = (row) => {
    const { low_percent: low = null, high_percent: high = null } = changeOf(row) ?? {};
    return low !== null && high !== null && `${formatChange(low)} to ${formatChange(high)}`;
  };
  return [
    { title: "Change", kind: "number", cell: percent },
    { title: "Bounds", kind: "number", cell: bounds },
  ];
}

/** @param {Result} result */
export function variantsCard({ variants = [], summary, gate }) {
  if (variants.length === 0) return null;
  const failures = new Map(summary.failures.map((failure) => [failure.variant, failure]));
  /** @param {Variant} one */
  const note = (one) => {
    if (one.verdict !== "passed") return failureNote({ verdict: one.verdict, ...failures.get(one.name) });
    if (one.name === summary.best_variant) return badge(VERDICTS.passed, "Best");
    return capitalized(summary.variant_notes[variants.indexOf(one)]);
  };
  const described = gate ? "the new side" : summary.best_variant !== null && "the best variant";
  return card(
    { id: "variants", title: "Variants" },
    table(
      "Variants",
      variants,
      [
        { title: "Variant", kind: "name", cell: (one) => one.name },
        { title: "Time", kind: "number", cell: (one) => time(one.time_ns) },
        SPEEDUP_COLUMN,
        ...changeColumns((/** @type {Variant} */ one) => (one === variants[0] ? null : one.change)),
        { title: "Note", kind: "prose", cell: note },
      ],
      // The failed variants come last, and must not hide behind a button.
      variants.length,
    ),
    described &&
      h("p", { class: "note muted" }, `Each change is against the first row. The cards below describe ${described}.`),
  );
}

/**
 * A gate is decided by its worst case, so the slowest changes come first.
 * @param {Result} result
 */
export function comparedCasesCard({ summary }) {
  const cases = summary.compared_cases.toSorted((a, b) => (b.change?.percent ?? -100) - (a.change?.percent ?? -100));
  const list = table("Compared cases", cases, [
    { title: "Case", kind: "name", cell: (one) => specElement(one.spec) },
    { title: "Base", kind: "number", cell: (one) => time(one.before_ns) },
    { title: "New", kind: "number", cell: (one) => time(one.after_ns) },
    ...changeColumns((/** @type {(typeof cases)[0]} */ one) => one.change),
  ]);
  return list && card({ id: "compared", title: "Each case beside the base" }, list);
}
