// What the referee saw of a ranked job.

/** @import { Audit } from "../types.js" */
import { h } from "../dom.js";
import { capitalized, formatNanoseconds } from "../format.js";
import { table } from "../table.js";
import { card, specElement } from "./parts.js";

/** @param {Audit | undefined} audit */
export function auditCard(audit) {
  if (!audit) return null;
  return card(
    { id: "audit", title: "Audit", aside: h("span", { class: "muted" }, capitalized(audit.status)) },
    audit.reason && h("p", { class: "muted" }, `${capitalized(audit.reason)}.`),
    table("Audited times", audit.cases, [
      { title: "Case", kind: "name", cell: (one) => specElement(one.spec) },
      { title: "Claimed", kind: "number", cell: (one) => formatNanoseconds(one.claimed_ns) },
      { title: "Audited", kind: "number", cell: (one) => formatNanoseconds(one.audited_ns) },
      { title: "Resolution", kind: "number", cell: (one) => formatNanoseconds(one.resolution_ns) },
    ]),
  );
}
