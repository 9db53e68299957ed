// The queue of each GPU.

/** @import { Queue } from "../types.js" */
import { byId, fill, h, say } from "../dom.js";
import { formatCount } from "../format.js";
import { badge, VERDICTS } from "../status.js";
import { Poller } from "./poller.js";

/** @param {Queue} queue */
function tile(queue) {
  const counts = { Waiting: queue.queued_jobs, Running: queue.running_jobs, "Idle runners": queue.available_runners };
  const figures = Object.entries(counts).map(
    ([label, count]) =>
      count !== null &&
      h("div", { class: count === 0 && "muted" }, h("dt", {}, label), h("dd", {}, formatCount(count))),
  );
  return h(
    "li",
    {},
    h("h3", {}, queue.gpu || "This machine"),
    queue.status === "available" ? h("dl", { class: "figures" }, figures) : badge(VERDICTS.error, "Unavailable"),
    queue.error && h("p", { class: "muted" }, queue.error),
  );
}

/** @param {{queues: Queue[], local: Queue | null, troubles: string[]}} answer */
function show({ queues, local, troubles }) {
  say(byId("troubles"), troubles.length > 0 ? `Jobs cannot be carried out now: ${troubles.join("; ")}.` : "");
  // An error that all queues share is shown once.
  const [error, ...others] = new Set(queues.map((queue) => queue.error));
  const shared = error && others.length === 0 && h("p", { class: "note muted" }, `No GPU is available: ${error}.`);
  const tiles = [...(local ? [local] : []), ...(shared ? [] : queues)].map(tile);
  fill(byId("queues"), tiles.length > 0 && h("ul", {}, tiles), shared);
  fill(
    byId("gpus"),
    queues.map((queue) => h("option", { value: queue.gpu })),
  );
}

export const queues = new Poller({ path: () => "queues", show, problem: byId("queues-problem") });
