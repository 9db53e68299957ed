// Works out where a job's time went, from two clocks: the service's and the runner's.
//
// The two may disagree, by hours for kernelbot's runner, whose local times have no zone. So each length is taken from
// one clock alone, unless the runner's times fit between the service's.

/** @import { Job, Result } from "../types.js" */
import { capitalized } from "../format.js";
import { isProfile } from "./cases.js";

/** @typedef {{name: string, kind: "waiting" | "overhead" | "work", ms: number}} Phase */

/** @type {(name: string, kind: Phase["kind"], ms: number) => Phase} */
const phase = (name, kind, ms) => ({ name, kind, ms: Math.max(ms, 0) });

/**
 * Gives the runner's own account, which the terminal shows too.
 * @param {Result} result
 */
function reportedPhases({ timing, summary }) {
  const titles = new Map(summary.stages.map(({ key, title }) => [key, title]));
  return (timing?.phases ?? [])
    .filter(({ seconds }) => seconds >= 0.001)
    .map(({ name, seconds }) => phase(titles.get(name) ?? capitalized(name), "work", seconds * 1000));
}

/**
 * A result of kernelbot's runner has only the times of its stages. The first stage's times include the build, and its
 * `duration` does not.
 * @param {Result} result
 */
function phasesOfStages({ runs, summary }) {
  const titles = new Map(summary.stages.map(({ key, title }) => [key, isProfile(key) ? "Profiles" : title]));
  /** @type {Map<string, number>} */
  const lengths = new Map();
  /** @type {(name: string, ms: number) => void} */
  const add = (name, ms) => void lengths.set(name, (lengths.get(name) ?? 0) + ms);

  for (const [index, [key, stage]] of Object.entries(runs).entries()) {
    const title = titles.get(key);
    const whole = Date.parse(stage.end) - Date.parse(stage.start);
    if (title === undefined || !stage.run) {
      if (index === 0 && stage.compilation) add("Build", whole);
    } else if (index > 0) {
      add(title, whole);
    } else if (isProfile(key)) {
      // Here `duration` leaves out the profilers' own work too, so the build cannot be told apart.
      add("Build and first profile", whole);
    } else {
      const running = Math.min(stage.run.duration * 1000, whole);
      add("Build", whole - running);
      add(title, running);
    }
  }
  return [...lengths].map(([name, ms]) => phase(name, "work", ms));
}

/**
 * Gives the phases from the moment the job was queued.
 * @param {{queued: number, started: number | null, finished: number}} times are by the service's clock
 * @param {Result} result
 */
function phasesOfRun({ queued, started, finished }, result) {
  const stages = Object.values(result.runs);
  const reported = reportedPhases(result);
  const work = reported.length > 0 ? reported : phasesOfStages(result);
  if (work.length === 0) {
    const queue = phase("Queue", "waiting", (started ?? finished) - queued);
    return started === null ? [queue] : [queue, phase("On the runner", "overhead", finished - started)];
  }

  // The runner's own account has lengths only, and covers more than the stages do.
  const [begin, end] = [stages[0]?.start, stages[stages.length - 1]?.end].map(Date.parse);
  if (reported.length === 0 && queued <= begin && end <= finished) {
    // The service learns of a start late, or never if the job is quick.
    const before =
      started !== null && started <= begin
        ? [phase("Queue", "waiting", started - queued), phase("Set-up", "overhead", begin - started)]
        : [phase("Queue and set-up", "waiting", begin - queued)];
    return [...before, ...work, phase("Delivering the result", "overhead", finished - end)];
  }

  const rest = finished - queued - work.reduce((sum, { ms }) => sum + ms, 0);
  const before =
    started !== null && started - queued <= rest
      ? [
          phase("Queue", "waiting", started - queued),
          phase("Launch and delivery", "overhead", rest - (started - queued)),
        ]
      : [phase(`Queue, ${reported.length > 0 ? "launch" : "set-up"} and delivery`, "waiting", rest)];
  return [...before, ...work];
}

/**
 * Gives the phases in the order they happened.
 * @param {Job} job
 * @returns {Phase[]}
 */
export function phasesOf(job) {
  if (!job.finished_at || !job.result) return [];
  const [created, finished] = [job.created_at, job.finished_at].map(Date.parse);
  const started = job.started_at ? Date.parse(job.started_at) : null;
  if (!job.queued_at && started === null && Object.keys(job.result.runs).length === 0) {
    return [phase("Waiting for dispatch", "waiting", finished - created)];
  }
  const discarded = job.discarded_runs.at(-1);
  if (discarded) {
    const again = Date.parse(discarded.at);
    const lastRun = phasesOfRun({ queued: again, started: null, finished }, job.result);
    return [phase("Runs that gave no score", "overhead", again - created), ...lastRun];
  }
  const queued = job.queued_at ? Date.parse(job.queued_at) : created;
  const dispatch = job.queued_at ? [phase("Waiting for dispatch", "waiting", queued - created)] : [];
  return [...dispatch, ...phasesOfRun({ queued, started, finished }, job.result)];
}
