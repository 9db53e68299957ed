// What a job measured, and which of its runs did not count.

/** @import { DiscardedRun, Result } from "../types.js" */
import { h, link } from "../dom.js";
import { assurance, facts } from "./parts.js";

const DIGITS_SHOWN = 12;

/** @param {string} digest */
const digestElement = (digest) => h("code", { class: "muted", title: digest }, digest.slice(0, DIGITS_SHOWN));

/** @param {Record<string, unknown>} defines */
function valuesOf(defines) {
  return Object.entries(defines)
    .map(([name, value]) => (value === null ? name : `${name}=${value}`))
    .join(", ");
}

/** @param {Result} result */
export function whatWasMeasured(result) {
  const { submission, label, defines = {}, baseline, sanitizer, commit, machine, task } = result;
  // A batch's own labels are only those of its first candidate.
  if (result.candidates) return facts({ Machine: machine.name });
  return facts({
    File: submission && h("span", {}, submission.name, " ", digestElement(submission.sha256)),
    Label: label,
    Values: valuesOf(defines),
    Baseline: baseline,
    Sanitizer: sanitizer,
    Commit: commit && h("span", {}, digestElement(commit.sha), commit.dirty && ", edited"),
    Machine: machine.name,
    "Task digest": task.sha256 && digestElement(task.sha256),
  });
}

/** @param {DiscardedRun[]} runs */
export function discardedRuns(runs) {
  return runs.map(({ reason, run }, index) =>
    assurance({ tone: "warn", shape: "clock" }, link(run.html_url, `Run ${index + 1}`), ` gave no score: ${reason}.`),
  );
}
