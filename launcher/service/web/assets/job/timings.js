// The chart of timings. It is a column of the table of timings, so it fits any number of cases and any length of spec.

/** @import { TimedCase } from "../types.js" */
/** @import { Scale } from "./scales.js" */
import { fill, h } from "../dom.js";
import { formatBandwidth, formatCount, formatMeasurement, formatOperations } from "../format.js";
import { table } from "../table.js";
import { nameOfCase } from "./cases.js";
import { mark } from "./marks.js";
import { specElement, time } from "./parts.js";
import { fittingScale, SCALES } from "./scales.js";
import { SPEEDUP_COLUMN } from "./speedup.js";

/**
 * @param {TimedCase} one
 * @param {Scale} scale
 */
function marksOf(one, scale) {
  const { mean_ns: mean, err_ns: error, best_ns: best, worst_ns: worst } = one;
  /** @param {number} nanoseconds */
  const at = (nanoseconds) => scale.place(nanoseconds, one);
  return [
    // A bar's length means something only on an axis that starts at zero.
    at(0) === 0 && mark("column", 0, at(mean)),
    best !== null && worst !== null && mark("range", at(best), at(worst)),
    mark("mean", at(mean), at(mean)),
    error !== null && mark("error", at(mean - error), at(mean + error)),
  ];
}

function legend() {
  const entries = Object.entries({ mean: "Mean", error: "± standard error", range: "Best to worst" });
  const items = entries.map(([kind, words]) => {
    const sample = kind === "mean" ? mark(kind, 0.5, 0.5) : mark(kind, 0, 1);
    return h("span", {}, h("span", { class: `marks sample-${kind}` }, sample), words);
  });
  return h("div", { class: "legend muted", "aria-hidden": "true" }, items);
}

/**
 * @param {string} group
 * @param {TimedCase[]} cases
 * @param {(scale: Scale) => void} onChoice
 */
function scaleSwitch(group, cases, onChoice) {
  const fitting = fittingScale(cases);
  const choices = Object.entries(SCALES).map(([name, scaleFor]) => {
    const input = h("input", { type: "radio", name: group, checked: name === fitting });
    input.onchange = () => onChoice(scaleFor(cases));
    return h("label", {}, input, name);
  });
  return h("div", { class: "switch", role: "radiogroup", "aria-label": "Scale of the chart" }, choices);
}

/**
 * @param {number | null | undefined} perSecond
 * @param {(perSecond: number) => string} format
 */
const rate = (perSecond, format) => typeof perSecond === "number" && format(perSecond);

/**
 * @param {string} key of the stage
 * @param {TimedCase[]} cases
 */
export function timings(key, cases) {
  if (cases.length === 0) return null;
  const chart = h("div", { class: "timings" });
  const axis = h("div", { class: "axis", "aria-hidden": "true" });
  /** @type {Map<TimedCase, HTMLElement>} */
  const plots = new Map();
  let scale = SCALES[fittingScale(cases)](cases);

  /** @param {TimedCase} one */
  const plot = (one) => {
    const element = h("div", { class: "marks" }, marksOf(one, scale));
    plots.set(one, element);
    return element;
  };
  /** @param {Scale} chosen */
  const redraw = (chosen) => {
    scale = chosen;
    chart.style.setProperty("--intervals", String(scale.ticks.length - 1));
    fill(
      axis,
      scale.ticks.map((tick) => h("span", {}, tick)),
    );
    for (const [one, element] of plots) fill(element, marksOf(one, scale));
  };

  redraw(scale);
  fill(
    chart,
    table("Timings", cases, [
      { title: "Case", kind: "name", cell: (one) => specElement(nameOfCase(one)) },
      { title: "Chart", kind: "plot", head: axis, cell: plot },
      { title: "Mean ± error", kind: "number", cell: (one) => h("b", {}, formatMeasurement(one.mean_ns, one.err_ns)) },
      SPEEDUP_COLUMN,
      { title: "Median", kind: "number", cell: (one) => time(one.median_ns) },
      { title: "Best", kind: "number", cell: (one) => time(one.best_ns) },
      { title: "Baseline's best", kind: "number", cell: (one) => time(one.speedup?.baseline_ns) },
      { title: "Worst", kind: "number", cell: (one) => time(one.worst_ns) },
      { title: "Runs", kind: "number", cell: (one) => one.runs !== null && formatCount(one.runs) },
      { title: "Bandwidth", kind: "number", cell: (one) => rate(one.bytes_per_second, formatBandwidth) },
      { title: "Compute", kind: "number", cell: (one) => rate(one.flops_per_second, formatOperations) },
    ]),
    h("div", { class: "chart-tools" }, legend(), scaleSwitch(`scale-${key}`, cases, redraw)),
  );
  return chart;
}
