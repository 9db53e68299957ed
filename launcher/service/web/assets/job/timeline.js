// Where the job's time went, as a waterfall.

/** @import { Job } from "../types.js" */
import { h } from "../dom.js";
import { formatDuration, formatPercent } from "../format.js";
import { table } from "../table.js";
import { mark } from "./marks.js";
import { card } from "./parts.js";
import { phasesOf } from "./phases.js";

/** @param {Job} job */
export function timelineCard(job) {
  let total = 0;
  const rows = phasesOf(job).map((phase) => {
    total += phase.ms;
    return { ...phase, start: total - phase.ms, end: total };
  });
  if (total === 0) return null;

  const timing = job.result?.timing;
  const aside = timing?.start === "warm" && h("span", { class: "muted" }, "Warm start");
  return card(
    { id: "timeline", title: "Where the time went", aside },
    table(
      "Phases",
      rows,
      [
        { title: "Phase", kind: "name", cell: (row) => row.name },
        {
          title: "Chart",
          kind: "plot",
          head: h("span"),
          cell: (row) => h("div", { class: "marks" }, mark(`span ${row.kind}`, row.start / total, row.end / total)),
        },
        { title: "Time", kind: "number", cell: (row) => formatDuration(row.ms) },
        { title: "Share", kind: "number", cell: (row) => formatPercent((100 * row.ms) / total) },
      ],
      rows.length,
    ),
    timing?.why_cold && h("p", { class: "note muted" }, `Python was started cold: ${timing.why_cold}.`),
  );
}
