// The candidates of a batch.

/** @import { Result } from "../types.js" */
import { capitalized } from "../format.js";
import { badge, VERDICTS } from "../status.js";
import { table } from "../table.js";
import { card, time } from "./parts.js";
import { SPEEDUP_COLUMN } from "./speedup.js";

const ROWS_SHOWN = 50;

/** @param {Result} result */
export function candidatesCard({ candidates = [] }) {
  const list = table(
    "Candidates",
    candidates,
    [
      { title: "Candidate", kind: "name", cell: (one) => one.label || one.submission || `Candidate ${one.index}` },
      { title: "Task", kind: "text", cell: (one) => one.task },
      { title: "Verdict", kind: "bare", cell: (one) => badge(VERDICTS[one.verdict]) },
      { title: "Time", kind: "number", cell: (one) => time(one.time_ns) },
      SPEEDUP_COLUMN,
      { title: "Score", kind: "number", cell: (one) => time(one.score ? one.score * 1e9 : null) },
      { title: "Audit", kind: "text", cell: (one) => one.audit && capitalized(one.audit) },
      { title: "Reason", kind: "prose", cell: (one) => one.reason },
    ],
    ROWS_SHOWN,
  );
  return list && card({ id: "candidates", title: "Candidates" }, list);
}
