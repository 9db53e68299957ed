// The queue of each GPU.

/** @import { Queue, Queues } from "../types.js" */
import { byId, fill, h, say } from "../dom.js";
import { capitalized, formatCount } from "../format.js";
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

/** @param {Queues} answer */
function troubleOf({ local, troubles, trouble_scope: scope }) {
  const causes = troubles.join("; ");
  if (scope === null) return "";
  if (scope === "all") return `The service takes no new jobs: ${causes}.`;
  if (scope === "queues") return `${capitalized(causes)}. The other queues are not held up by this.`;
  return `Jobs on GitHub cannot be carried out now: ${causes}.${local ? " Local jobs still run." : ""}`;
}

/**
 * Most services use few of the GPUs that they know, so the others get no tile.
 * @param {Queue} queue
 */
function isInUse({ queued_jobs, running_jobs, available_runners, error }) {
  return queued_jobs + running_jobs > 0 || available_runners !== null || error !== null;
}

/** @param {Queues} answer */
function show(answer) {
  const { queues, local } = answer;
  say(byId("troubles"), troubleOf(answer));
  // An error that all queues share is shown once.
  const [error, ...others] = new Set(queues.map((queue) => queue.error));
  const isShared = Boolean(error) && others.length === 0;
  const tiles = [...(local ? [local] : []), ...(isShared ? [] : queues.filter(isInUse))].map(tile);
  const unused = queues.filter((queue) => !isInUse(queue)).map((queue) => queue.gpu);
  const note = isShared ? `No GPU is available: ${error}.` : unused.length > 0 && `No jobs for ${unused.join(", ")}.`;
  fill(byId("queues"), tiles.length > 0 && h("ul", {}, tiles), note && h("p", { class: "note muted" }, note));
  fill(
    byId("gpus"),
    [...queues.map((queue) => queue.gpu), ...(local ? ["local"] : [])].map((value) => h("option", { value })),
  );
}

export const queues = new Poller({ path: () => "queues", show, problem: byId("queues-problem") });
