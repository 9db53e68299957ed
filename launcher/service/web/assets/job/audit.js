// What the referee saw of a ranked job.

/** @import { Look } from "../status.js" */
/** @import { Audit, Result } from "../types.js" */
import { h } from "../dom.js";
import { badge } from "../status.js";
import { table } from "../table.js";
import { assurance, card, specElement, time } from "./parts.js";

/** @type {Record<Audit["status"], Look>} */
const LOOKS = {
  confirmed: { word: "Confirmed", tone: "good", shape: "tick" },
  refuted: { word: "Refuted", tone: "bad", shape: "cross" },
  inconclusive: { word: "Inconclusive", tone: "warn", shape: "alert" },
  unsupported: { word: "Unsupported", tone: "warn", shape: "alert" },
};

const EXPLANATION =
  "The harness claims a time from inside the submission's process. The audit times the same case from another " +
  "process, which adds the cost of handing over the data. The resolution is how much work could hide from it.";

/**
 * Says beside the score what was checked, and whether the score stands.
 * @param {Result} result
 */
export function auditNote({ audit, summary }) {
  return audit && assurance(LOOKS[audit.status], summary.audit_note);
}

/** @param {Result} result */
export function auditCard({ audit }) {
  if (!audit || audit.cases.length === 0) return null;
  return card(
    { id: "audit", title: "Audit", aside: badge(LOOKS[audit.status]) },
    table("Audited times", audit.cases, [
      { title: "Case", kind: "name", cell: (one) => specElement(one.spec) },
      { title: "Claimed", kind: "number", cell: (one) => time(one.claimed_ns) },
      { title: "Audited", kind: "number", cell: (one) => time(one.audited_ns) },
      { title: "Resolution", kind: "number", cell: (one) => time(one.resolution_ns) },
      { title: "Reference", kind: "number", cell: (one) => time(one.reference_ns) },
    ]),
    h("p", { class: "note muted" }, EXPLANATION),
  );
}
