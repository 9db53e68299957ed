// Says in the list why a job failed, where the job's own page cannot or where the fault may be the operator's to mend.

/** @import { ListedJob, Result } from "../types.js" */
import { fill, h } from "../dom.js";
import { call } from "./api.js";

const RETRY_MS = 5000;

/** @param {Result} result */
function explain({ private_failure: hidden, summary }) {
  if (!hidden) return summary.failures[0]?.cause.split("\n")[0];
  // The first line names the stage and its verdict, and the second gives the cause.
  const [stage, cause = stage] = hidden.split("\n");
  return h(
    "details",
    {},
    h("summary", {}, cause),
    h("pre", { tabindex: "0" }, hidden),
    h("p", {}, "This may give the secret seed away, so show it to no submitter."),
  );
}

/**
 * The list comes without results, so each such job is read by itself.
 * @param {ListedJob} job
 */
export function causeOf({ id, mode, verdict }) {
  const isFault = verdict === "error" || verdict === "no_device";
  const isHidden = mode === "private" && verdict !== null && verdict !== "passed" && verdict !== "cancelled";
  if (!isFault && !isHidden) return null;

  const element = h("div", { class: "cause small muted" });
  const load = async () => {
    try {
      fill(element, explain((await call("GET", `jobs/${encodeURIComponent(id)}`)).result));
    } catch {
      setTimeout(() => element.isConnected && load(), RETRY_MS);
    }
  };
  load();
  return element;
}
