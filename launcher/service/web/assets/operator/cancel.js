// Asks before jobs are cancelled: rows move as the list refreshes, so a click can land on the wrong one.

/** @import { ListedJob } from "../types.js" */
import { byId, fill, h, say } from "../dom.js";
import { counted } from "../format.js";
import { lookOf } from "../status.js";
import { call, queryOf } from "./api.js";

const single = /** @type {HTMLDialogElement} */ (byId("confirm"));
const bulk = /** @type {HTMLDialogElement} */ (byId("bulk"));
const userField = /** @type {HTMLInputElement} */ (byId("bulk-user"));

/**
 * Once the request has left, the jobs can no longer be kept, so the dialog stays until the answer is there.
 * @param {HTMLDialogElement} dialog
 * @param {Element} outcome shows what `request` gives or throws
 * @param {() => Promise<string>} request
 */
async function sendFrom(dialog, outcome, request) {
  const buttons = [...dialog.querySelectorAll("button")];
  for (const button of buttons) button.disabled = true;
  dialog.oncancel = (event) => event.preventDefault();
  say(outcome, await request().catch((error) => error.message));
  for (const button of buttons) button.disabled = false;
  dialog.oncancel = null;
  buttons[0].focus();
}

/** @param {ListedJob} job */
export const describe = (job) => `${job.task || "Job"}${job.user ? ` by ${job.user}` : ""}, ${job.id.slice(0, 8)}`;

/** @param {boolean} isTooLate */
function showTooLate(isTooLate) {
  byId("confirm-yes").hidden = isTooLate;
  say(byId("confirm-no"), isTooLate ? "Close" : "Keep it");
}

/**
 * @param {ListedJob} job
 * @param {() => void} onAnswer
 */
export function askToCancel(job, onAnswer) {
  say(byId("confirm-job"), describe(job));
  say(byId("confirm-problem"), "");
  showTooLate(false);
  byId("confirm-no").onclick = () => single.close();
  byId("confirm-yes").onclick = () =>
    sendFrom(single, byId("confirm-problem"), async () => {
      /** @type {ListedJob} */
      const now = await call("POST", `jobs/${encodeURIComponent(job.id)}/cancel`);
      const isTooLate = now.verdict !== null && now.verdict !== "cancelled";
      showTooLate(isTooLate);
      if (!isTooLate) single.close();
      onAnswer();
      return isTooLate ? `Too late: the job had already finished as “${lookOf(now).word}”. Nothing was cancelled.` : "";
    });
  single.showModal();
}

/**
 * Unlike the list's filter, the name must match exactly, so that "ada" leaves the jobs of "adam" alone.
 * @param {{suggested: string, known: string[]}} users
 * @param {() => void} onAnswer
 */
export function askToCancelUsersJobs({ suggested, known }, onAnswer) {
  userField.value = suggested;
  fill(
    byId("users"),
    known.map((value) => h("option", { value })),
  );
  say(byId("bulk-outcome"), "");
  byId("bulk-no").onclick = () => bulk.close();
  byId("bulk-form").onsubmit = (event) => {
    event.preventDefault();
    sendFrom(bulk, byId("bulk-outcome"), async () => {
      const user = userField.value;
      const { cancelled } = await call("POST", `jobs/cancel?${queryOf({ user })}`);
      onAnswer();
      return cancelled > 0
        ? `Cancelling ${counted(cancelled, "job")} of “${user}”.`
        : `Nothing was cancelled: no job waits or runs under exactly the name “${user}”.`;
    });
  };
  bulk.showModal();
}
