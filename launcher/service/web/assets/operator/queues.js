// The queue of each GPU.

/** @import { Queue } from "../types.js" */
import { byId, fill, h } from "../dom.js";
import { formatCount } from "../format.js";
import { badge, VERDICTS } from "../status.js";
import { Poller } from "./poller.js";

// Longer than that of the jobs, since the service may have to ask GitHub.
const PERIOD_MS = 15_000;

/** @param {Queue} queue */
function tile(queue) {
  const counts = { Queued: queue.queued_jobs, Running: queue.running_jobs, "Idle runners": queue.available_runners };
  const figures = Object.entries(counts).map(
    ([label, count]) =>
      count !== null &&
      h("div", { class: count === 0 && "muted" }, h("dt", {}, label), h("dd", {}, formatCount(count))),
  );
  return h(
    "li",
    {},
    h("h3", {}, queue.gpu),
    queue.status === "available" ? h("dl", { class: "figures" }, figures) : badge(VERDICTS.error, "Unavailable"),
    queue.error && h("p", { class: "muted" }, queue.error),
  );
}

/** @param {{queues: Queue[]}} answer */
function show({ queues }) {
  // A fault that they all share is told once.
  const [error, ...others] = new Set(queues.map((queue) => queue.error));
  const shared = error && others.length === 0 && h("p", { class: "note muted" }, `No queue is available: ${error}.`);
  fill(byId("queues"), shared || h("ul", {}, queues.map(tile)));
  fill(
    byId("gpus"),
    queues.map((queue) => h("option", { value: queue.gpu })),
  );
}

export const queues = new Poller({ path: () => "queues", show, problem: byId("queues-problem"), periodMs: PERIOD_MS });
