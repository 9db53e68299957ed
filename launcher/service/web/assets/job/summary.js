// The top of the page: which job this is, and its verdict or how far it has come.

/** @import { Job, PrivateJob, Result, State, Verdict } from "../types.js" */
import { h, isWebUrl, link } from "../dom.js";
import { capitalized, formatDuration, formatElapsed, formatNanoseconds, timeElement } from "../format.js";
import { icon, lookOf, STATES, statusOf } from "../status.js";
import { warnings } from "./parts.js";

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
  return job.mode === "private" ? "Private job" : job.task || "Job";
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
  return h(
    "dl",
    { class: "figures" },
    job.score !== null && figure("Score", formatNanoseconds(job.score * 1e9)),
    job.result?.audit && figure("Audit", capitalized(job.result.audit.status)),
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

/** @param {Result} result */
function reasonOf({ summary, hint }) {
  const [first] = summary.failures;
  if (!first?.cause) return null;
  const cause = first.variant === null ? first.cause : `${first.variant}: ${first.cause}`;
  return hint ? `${cause}\nHint: ${hint}` : cause;
}

/** @param {Job | PrivateJob} job */
function meaningOf(job) {
  if (job.mode === "private") return job.verdict ? MEANINGS[job.verdict] : WAITS[job.state];
  if (job.result?.summary.caveat) return `${capitalized(job.result.summary.caveat)}.`;
  if (job.verdict) return MEANINGS[job.verdict];
  if (job.cancel_requested) return "The job is being cancelled.";
  if (job.phase !== job.state) return `${capitalized(statusOf(job))}.`;
  return job.position ? `${WAITS[job.state]} It is number ${job.position} in line.` : WAITS[job.state];
}

/**
 * Adds the warnings of the stages that never began, since those have no card.
 * @param {Result} result
 */
function warningsOf(result) {
  const started = new Set(result.summary.stages.map(({ key }) => key));
  const unstarted = Object.entries(result.runs).flatMap(([key, stage]) => (started.has(key) ? [] : [stage]));
  return [result, ...unstarted].flatMap((part) => part.warnings);
}

/** @param {Job | PrivateJob} job */
export function summaryCard(job) {
  const look = lookOf(job);
  const open = job.mode === "private" ? null : job;
  const reason = open?.result && reasonOf(open.result);
  const trouble = open?.trouble && `${open.trouble}. The job is kept, and goes on once that has passed.`;
  return h(
    "section",
    { class: `card summary ${look.tone}`, id: "summary", "aria-label": "Summary" },
    h("div", { class: "outcome" }, icon(look), h("h2", {}, look.word), h("p", { class: "muted" }, meaningOf(job))),
    open && figures(open),
    reason && h("p", { class: job.verdict === "passed" ? "reason bad" : "reason" }, reason),
    trouble && warnings([trouble]),
    open && (open.result ? warnings(warningsOf(open.result)) : steps(open)),
  );
}
