// What the referee saw of a ranked job.

/** @import { Result } from "../types.js" */
import { h } from "../dom.js";
import { capitalized, formatNanoseconds } from "../format.js";
import { table } from "../table.js";
import { card, specElement } from "./parts.js";

/** @param {Result} result */
export function auditCard({ audit, summary }) {
  if (!audit) return null;
  return card(
    { id: "audit", title: "Audit", aside: h("span", { class: "muted" }, capitalized(audit.status)) },
    audit.reason && h("p", { class: "muted" }, `${capitalized(audit.reason)}.`),
    // The runner repeats the note of an unverified score among its warnings.
    !summary.score_unverified && summary.audit_note && h("p", {}, `${capitalized(summary.audit_note)}.`),
    table("Audited times", audit.cases, [
      { title: "Case", kind: "name", cell: (one) => specElement(one.spec) },
      { title: "Claimed", kind: "number", cell: (one) => formatNanoseconds(one.claimed_ns) },
      { title: "Audited", kind: "number", cell: (one) => formatNanoseconds(one.audited_ns) },
      { title: "Resolution", kind: "number", cell: (one) => formatNanoseconds(one.resolution_ns) },
    ]),
  );
}
