// What the profilers say of each kernel.

/** @import { Kernel } from "../types.js" */
import { h } from "../dom.js";
import { counted, formatBytes, formatCount, formatNanoseconds, formatPercent } from "../format.js";
import { table } from "../table.js";
import { mark } from "./marks.js";
import { disclosure } from "./parts.js";

const ROWS_SHOWN = 10;
const NAME_WIDTH = 80;

/**
 * Gives "softmax<256>" for "void ns::softmax<256>(float const*, float*)".
 * @param {string} name
 */
function shortName(name) {
  const whole = name.replaceAll("(anonymous namespace)::", "").replace(/^void /, "");
  let [begin, end] = [0, 0];
  for (let depth = 0; end < whole.length && (whole[end] !== "(" || depth > 0); end++) {
    depth += whole[end] === "<" ? 1 : whole[end] === ">" ? -1 : 0;
    if (depth === 0 && whole[end] === ":") begin = end + 1;
  }
  const short = whole.slice(begin, end) || whole;
  return short.length > NAME_WIDTH ? `${short.slice(0, NAME_WIDTH)}…` : short;
}

/**
 * Shows the short name and folds the whole one away, since that can have thousands of characters.
 * @param {{name: string}} kernel
 */
export function kernelName({ name }) {
  const summary = h("summary", {}, h("code", {}, shortName(name)));
  return h("details", { class: "kernel" }, summary, h("code", { class: "muted" }, name));
}

/**
 * @param {string} key
 * @param {(value: number) => Node | string} format
 * @returns {(kernel: Kernel) => Node | string | false}
 */
const detail = (key, format) => (kernel) => typeof kernel[key] === "number" && format(kernel[key]);

/** @param {unknown} sizes */
function dimensions(sizes) {
  return Array.isArray(sizes) && sizes.length <= 3 && sizes.every(Number.isFinite) && sizes.join("×");
}

/** @param {number} percent */
function meter(percent) {
  const bar = h("span", { class: "marks meter" }, mark("span work", 0, percent / 100));
  return h("span", { class: "metered" }, bar, h("span", {}, formatPercent(percent)));
}

/** @param {Kernel} kernel */
function advice(kernel) {
  const items = (Array.isArray(kernel.advice) ? kernel.advice : [])
    .filter((item) => typeof item?.text === "string")
    .map(({ text, speedup_percent: gain }) =>
      h("li", {}, typeof gain === "number" && h("b", {}, `Up to ${formatPercent(gain)}. `), text),
    );
  const title = `Advice for ${shortName(kernel.name)}`;
  return items.length > 0 && disclosure({ title, note: String(items.length) }, h("ul", { class: "advice" }, items));
}

/**
 * Each share is of the time of the table's own kernels.
 * @param {string} label
 * @param {Kernel[]} kernels
 */
function kernelTable(label, kernels) {
  const total = kernels.reduce((sum, kernel) => sum + kernel.total_ns, 0);
  return table(
    label,
    kernels,
    [
      { title: "Kernel", kind: "name", cell: kernelName },
      { title: "Share", kind: "number", cell: (kernel) => total > 0 && meter((100 * kernel.total_ns) / total) },
      { title: "Total", kind: "number", cell: (kernel) => h("b", {}, formatNanoseconds(kernel.total_ns)) },
      { title: "Calls", kind: "number", cell: (kernel) => formatCount(kernel.calls) },
      {
        title: "Mean",
        kind: "number",
        cell: ({ calls, total_ns }) => calls > 0 && formatNanoseconds(total_ns / calls),
      },
      { title: "Grid", kind: "number", cell: (kernel) => dimensions(kernel.grid) },
      { title: "Block", kind: "number", cell: (kernel) => dimensions(kernel.block) },
      { title: "Registers", kind: "number", cell: detail("registers", formatCount) },
      { title: "Shared", kind: "number", cell: detail("shared_bytes", formatBytes) },
      { title: "Limited by", kind: "text", cell: ({ limited_by: limit }) => typeof limit === "string" && limit },
    ],
    ROWS_SHOWN,
  );
}

/** @param {Kernel[]} kernels */
export function kernelTables(kernels) {
  const own = kernels.filter((kernel) => kernel.harness !== true);
  const harness = kernels.filter((kernel) => kernel.harness === true);
  const replayed = own.filter((kernel) => typeof kernel.replay_ns === "number");
  return [
    kernelTable("Kernels", own),
    table(
      "Nsight Compute's counters",
      replayed,
      [
        { title: "Nsight Compute", kind: "name", cell: kernelName },
        { title: "Duration", kind: "number", cell: detail("replay_ns", formatNanoseconds) },
        { title: "Compute", kind: "number", cell: detail("compute_percent", meter) },
        { title: "Memory", kind: "number", cell: detail("memory_percent", meter) },
        { title: "Occupancy", kind: "number", cell: detail("occupancy_percent", meter) },
        { title: "Theoretical", kind: "number", cell: detail("theoretical_occupancy_percent", formatPercent) },
      ],
      ROWS_SHOWN,
    ),
    ...replayed.map(advice),
    harness.length > 0 &&
      disclosure(
        { title: "The harness's own work", note: counted(harness.length, "kernel") },
        kernelTable("The harness's kernels", harness),
      ),
  ];
}
