// How states and verdicts look. Each has a word and a shape, so that colour is never the only sign.

/** @import { Outcome, Result, State, Verdict } from "./types.js" */
import { h } from "./dom.js";

const SHAPES = {
  tick: "M6.5 10.3l2.4 2.4 4.6-5",
  cross: "M7.2 7.2l5.6 5.6m0-5.6l-5.6 5.6",
  alert: "M10 6v4.6m0 3.2v.1",
  clock: "M10 5.8V10l2.7 1.8",
  bar: "M6.5 10h7",
  arc: "M10 5.5a4.5 4.5 0 1 1-4.5 4.5",
};

/** @typedef {{word: string, tone: "good" | "bad" | "warn" | "busy" | "idle", shape: keyof typeof SHAPES}} Look */

/** @type {Record<State, Look>} */
export const STATES = {
  accepted: { word: "Accepted", tone: "idle", shape: "clock" },
  queued: { word: "Queued", tone: "idle", shape: "clock" },
  running: { word: "Running", tone: "busy", shape: "arc" },
  finished: { word: "Finished", tone: "idle", shape: "tick" },
};

/** @type {Record<Verdict, Look>} */
export const VERDICTS = {
  passed: { word: "Passed", tone: "good", shape: "tick" },
  wrong_answer: { word: "Wrong answer", tone: "bad", shape: "cross" },
  compile_error: { word: "Compile error", tone: "bad", shape: "cross" },
  crashed: { word: "Crashed", tone: "bad", shape: "cross" },
  timed_out: { word: "Timed out", tone: "bad", shape: "clock" },
  invalid_result: { word: "Invalid result", tone: "bad", shape: "alert" },
  no_device: { word: "No device", tone: "warn", shape: "alert" },
  cancelled: { word: "Cancelled", tone: "idle", shape: "bar" },
  error: { word: "Error", tone: "warn", shape: "alert" },
};

/**
 * These outcomes all have the verdict `passed`, and must not look like a plain pass.
 * @type {Partial<Record<Outcome, Look>>}
 */
const OUTCOMES = {
  partly_passed: { word: "Partly passed", tone: "warn", shape: "alert" },
  gate_undecided: { word: "Gate undecided", tone: "warn", shape: "alert" },
  gate_failed: { word: "Gate failed", tone: "bad", shape: "cross" },
};

/** @param {{state: State, verdict: Verdict | null, outcome?: Outcome | null, result?: Result | null}} job */
export function lookOf(job) {
  const outcome = job.result?.summary.outcome ?? job.outcome;
  return (outcome && OUTCOMES[outcome]) || (job.verdict ? VERDICTS[job.verdict] : STATES[job.state]);
}

/**
 * A local job's status is a line of the runner's log, which names a profile run by its key.
 * @param {{status: string}} job
 */
export function statusOf({ status }) {
  return status.replace(/\bprofile\.(\d+)\b/g, "the profile of benchmark $1");
}

/**
 * Tells whether the job ended by itself although someone had asked to cancel it.
 * @param {{cancel_requested: boolean, verdict: Verdict | null}} job
 */
export function outranCancel({ cancel_requested, verdict }) {
  return cancel_requested && verdict !== null && verdict !== "cancelled";
}

/** @param {Omit<Look, "word">} look */
export function icon({ tone, shape }) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("class", `icon ${tone} ${shape}`);
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", SHAPES[shape]);
  svg.append(path);
  return svg;
}

/**
 * @param {Look} look
 * @param {string} word
 */
export function badge(look, word = look.word) {
  return h("span", { class: `badge ${look.tone}` }, icon(look), word);
}
