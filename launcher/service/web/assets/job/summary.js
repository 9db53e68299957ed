// The top of the page: which job this is, and its verdict or how far it has come.

/** @import { Job, PrivateJob, Result, State, Verdict } from "../types.js" */
import { h, isWebUrl, link } from "../dom.js";
import { capitalized, formatDuration, formatElapsed, formatNanoseconds, timeElement } from "../format.js";
import { icon, lookOf, outranCancel, STATES, statusOf } from "../status.js";
import { auditNote } from "./audit.js";
import { explorationNote, findingsInCards } from "./findings.js";
import { discardedRuns, whatWasMeasured } from "./measured.js";
import { warnings } from "./parts.js";
import { speedupValue } from "./speedup.js";

/** @type {Record<Verdict, string>} */
const MEANINGS = {
  passed: "Every stage passed.",
  wrong_answer: "The submission's output is wrong.",
  compile_error: "The submission could not be built.",
  crashed: "The harness died, or ended with an error code.",
  timed_out: "A stage ran out of time.",
  invalid_result: "The harness claimed a pass that does not hold up.",
  no_device: "The job needs a GPU that the machine lacks.",
  cancelled: "The job was stopped before its end.",
  error: "The job could not be evaluated. That is no fault of the submission.",
};

/** @type {Record<State, string>} */
const WAITS = {
  accepted: "The job is stored, and waits to be dispatched.",
  queued: "The job waits for a free runner.",
  running: "A runner is building and evaluating the submission.",
  finished: "",
};

/** @param {Job | PrivateJob} job */
export function nameOf(job) {
  if (job.mode === "private") return "Private job";
  return job.result?.candidates ? "Batch" : job.task || "Job";
}

/** @param {Job | PrivateJob} job */
export function heading(job) {
  const facts =
    job.mode === "private"
      ? ["Only the verdict is shown"]
      : [
          `${capitalized(job.mode)} mode`,
          job.result?.system.gpu || job.gpu,
          job.local && "Local run",
          job.user && `by ${job.user}`,
          timeElement(job.created_at),
          isWebUrl(job.run?.html_url) && link(job.run.html_url, "Workflow run"),
        ];
  const items = facts.map((fact) => fact && h("span", {}, fact));
  return h("header", { class: "heading" }, h("h1", {}, nameOf(job)), h("p", { class: "dotted muted" }, items));
}

/**
 * @param {string} label
 * @param {Node | string} value
 */
function figure(label, value) {
  return h("div", {}, h("dt", {}, label), h("dd", {}, value));
}

/** @param {string} since */
function stopwatch(since) {
  const element = h("span");
  const tick = () => {
    element.textContent = formatElapsed(Date.now() - Date.parse(since));
    setTimeout(() => element.isConnected && tick(), 1000);
  };
  tick();
  return element;
}

/** @param {Job} job */
function figures(job) {
  const deviceSeconds = job.result?.timing?.device_seconds;
  return h(
    "dl",
    { class: "figures" },
    job.result?.speedup && figure("Speed-up", speedupValue(job.result.speedup)),
    job.score !== null && figure("Score", formatNanoseconds(job.score * 1e9)),
    deviceSeconds !== undefined && figure("Device time", formatDuration(deviceSeconds * 1000)),
    job.finished_at
      ? figure("Took", formatDuration(Date.parse(job.finished_at) - Date.parse(job.created_at)))
      : figure("So far", stopwatch(job.created_at)),
  );
}

/** @param {Job} job */
function steps(job) {
  const times = [job.created_at, job.queued_at, job.started_at, job.finished_at];
  const current = Object.keys(STATES).indexOf(job.state);
  const items = Object.values(STATES).map(({ word }, index) =>
    h(
      "li",
      { class: index < current && "done", "aria-current": index === current && "step" },
      word,
      times[index] && timeElement(times[index], { timeStyle: "medium" }),
    ),
  );
  return h("ol", { class: "steps", "aria-label": "Progress" }, items);
}

/**
 * The table of variants tells why one of those failed, unless that decided the verdict.
 * @param {Result} result
 */
function reasonOf({ verdict, summary, hint }) {
  const [first] = summary.failures;
  if (!first?.cause || (first.variant !== null && verdict === "passed")) return null;
  return hint ? `${first.cause}\nHint: ${hint}` : first.cause;
}

/** @param {Job} job */
function progressOf(job) {
  if (job.cancel_requested) return "The job is being cancelled.";
  const doing =
    job.phase === "measuring_again"
      ? `The job is being measured again, in run ${job.discarded_runs.length + 1}.`
      : job.phase === job.state
        ? WAITS[job.state]
        : `${capitalized(statusOf(job))}.`;
  return job.position ? `${doing} It is number ${job.position} in line.` : doing;
}

/** @param {Job | PrivateJob} job */
function meaningOf(job) {
  if (job.mode === "private") return job.verdict ? MEANINGS[job.verdict] : WAITS[job.state];
  if (!job.verdict) return progressOf(job);
  const { caveat, speedup_note, batch_note } = job.result?.summary ?? {};
  const notes = [caveat, speedup_note, batch_note].flatMap((note) => (note ? [`${capitalized(note)}.`] : []));
  return [
    notes.join(" ") || MEANINGS[job.verdict],
    job.verdict === "passed" && job.discarded_runs.length > 0 && "The job was measured again.",
    outranCancel(job) && "A request to cancel it came too late.",
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * Adds the warnings of the stages that never began, since those have no card.
 * @param {Job} job
 * @param {Result} result
 */
function warningsOf(job, result) {
  const { summary, runs } = result;
  const started = new Set(summary.stages.map(({ key }) => key));
  const unstarted = Object.entries(runs).flatMap(([key, stage]) => (started.has(key) ? [] : [stage]));
  const toldElsewhere = [...job.discarded_runs.map(({ reason }) => reason), ...findingsInCards(result)];
  const isTold = (/** @type {string} */ warning) => toldElsewhere.some((text) => warning.includes(text));
  return [summary, ...unstarted].flatMap((part) => part.warnings).filter((warning) => !isTold(warning));
}

/** @param {Job} job */
function particulars(job) {
  const { result, trouble } = job;
  const reason = result && reasonOf(result);
  return [
    figures(job),
    reason && h("p", { class: job.verdict === "passed" ? "reason bad" : "reason" }, reason),
    result && auditNote(result),
    result && explorationNote(result),
    ...discardedRuns(job.discarded_runs),
    trouble && warnings([`${trouble}. The job is kept, and goes on once that has passed.`]),
    result ? warnings(warningsOf(job, result)) : steps(job),
    result && whatWasMeasured(result),
  ];
}

/** @param {Job | PrivateJob} job */
export function summaryCard(job) {
  const look = lookOf(job);
  return h(
    "section",
    { class: `card summary ${look.tone}`, id: "summary", "aria-label": "Summary" },
    h("div", { class: "outcome" }, icon(look), h("h2", {}, look.word), h("p", { class: "muted" }, meaningOf(job))),
    job.mode !== "private" && particulars(job),
  );
}
