// Asks before a job is cancelled: rows move as the list refreshes, so a click can land on the wrong one.

/** @import { ListedJob } from "../types.js" */
import { byId, say } from "../dom.js";
import { call } from "./api.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));

/**
 * Once the request has left, the job can no longer be kept.
 * @param {boolean} isSending
 */
function showSending(isSending) {
  for (const button of dialog.querySelectorAll("button")) button.disabled = isSending;
  dialog.oncancel = isSending ? (event) => event.preventDefault() : null;
}

/** @param {ListedJob} job */
export const describe = (job) => `${job.task || "Job"}${job.user ? ` by ${job.user}` : ""}, ${job.id.slice(0, 8)}`;

/**
 * @param {ListedJob} job
 * @param {() => void} onCancelled
 */
export function askToCancel(job, onCancelled) {
  say(byId("confirm-job"), describe(job));
  say(byId("confirm-problem"), "");
  byId("confirm-no").onclick = () => dialog.close();
  byId("confirm-yes").onclick = async () => {
    showSending(true);
    try {
      await call("POST", `jobs/${encodeURIComponent(job.id)}/cancel`);
      dialog.close();
      onCancelled();
    } catch (error) {
      say(byId("confirm-problem"), /** @type {Error} */ (error).message);
    }
    showSending(false);
  };
  dialog.showModal();
}
