// Follows a job to its end, through restarts of the service and of any proxy before it.

/** @import { Job, PrivateJob } from "../types.js" */
import { STATES } from "../status.js";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 10_000;
const HIDDEN_POLL_MS = 15_000;
// A new queue position or trouble with GitHub makes no event, so the page also polls.
const POLL_MS = 4000;
// A service that is frozen keeps its connections open, so only a late answer shows that.
const PATIENCE_MS = 3000;

/**
 * @typedef {object} Listener
 * @property {(job: Job | PrivateJob) => void} onJob
 * @property {(connection: "live" | "lost") => void} onConnection
 */

/**
 * Ends early when the tab is shown or hidden.
 * @param {number} milliseconds
 */
function pause(milliseconds) {
  return new Promise((resolve) => {
    const signal = AbortSignal.timeout(milliseconds);
    signal.onabort = resolve;
    document.addEventListener("visibilitychange", resolve, { signal });
  });
}

/** @returns {Promise<Job | PrivateJob | "gone" | "unreachable">} */
async function fetchJob() {
  try {
    const response = await fetch("job.json");
    if (response.ok) return await response.json();
    return response.status === 404 ? "gone" : "unreachable";
  } catch {
    return "unreachable";
  }
}

/**
 * EventSource gives up for good on a proxy's 502, so it is never left to reconnect by itself.
 * @param {Job | PrivateJob} known
 * @param {Listener} listener
 * @returns {Promise<"finished" | "hidden" | "broken" | "refused">}
 */
async function stream(known, { onJob, onConnection }) {
  const order = Object.keys(STATES);
  const source = new EventSource("events");
  const over = new AbortController();
  let shown = known;
  let poll = 0;
  const outcome = await new Promise((resolve) => {
    /** @param {Job | PrivateJob} job */
    const take = (job) => {
      // Each stream starts at the job's first event, and an answer can be overtaken.
      const isOld = order.indexOf(job.state) < order.indexOf(shown.state);
      if (!isOld && !over.signal.aborted && JSON.stringify(job) !== JSON.stringify(shown)) {
        shown = job;
        onJob(job);
      }
      if (job.state === "finished") resolve("finished");
    };
    let isAsking = false;
    poll = setInterval(async () => {
      if (isAsking) return;
      isAsking = true;
      const late = setTimeout(() => !over.signal.aborted && onConnection("lost"), PATIENCE_MS);
      const job = await fetchJob();
      clearTimeout(late);
      isAsking = false;
      if (typeof job !== "object" || over.signal.aborted) return;
      onConnection("live");
      take(job);
    }, POLL_MS);
    source.onerror = () => resolve("refused");
    source.onopen = () => {
      source.onerror = () => resolve("broken");
      onConnection("live");
    };
    source.onmessage = (event) => take(JSON.parse(event.data));
    document.addEventListener("visibilitychange", () => resolve("hidden"), { signal: over.signal });
  });
  clearInterval(poll);
  source.close();
  over.abort();
  return outcome;
}

/**
 * @param {Listener} listener
 * @returns {Promise<"finished" | "gone">}
 */
export async function follow(listener) {
  for (let retryMs = FIRST_RETRY_MS; ; ) {
    const job = await fetchJob();
    if (job === "gone") return job;
    if (job !== "unreachable") {
      listener.onJob(job);
      if (job.state === "finished") return "finished";
      // A browser has six connections to a host, which the streams of tabs in the background would use up.
      if (document.hidden) {
        await pause(HIDDEN_POLL_MS);
        continue;
      }
      const outcome = await stream(job, listener);
      if (outcome === "finished") return outcome;
      if (outcome === "hidden") continue;
      if (outcome === "broken") retryMs = FIRST_RETRY_MS;
    }
    listener.onConnection("lost");
    await pause(retryMs);
    retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
  }
}
