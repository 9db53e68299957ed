// The compiler's output, and what it says of each kernel.

/** @import { Result } from "../types.js" */
import { h } from "../dom.js";
import { formatBytes, formatCount } from "../format.js";
import { badge, VERDICTS } from "../status.js";
import { table } from "../table.js";
import { kernelName } from "./kernels.js";
import { card, disclosure, output, warnings } from "./parts.js";

/** @param {Result} result */
export function buildCard({ summary, runs }) {
  const stage = summary.build_stage === null ? null : runs[summary.build_stage];
  if (!stage?.compilation) return null;
  const { success, command, stdout, stderr } = stage.compilation;
  const aside = success ? badge(VERDICTS.passed, "Compiled") : badge(VERDICTS.compile_error, "Failed");
  const spilling = stage.resources.some((kernel) => kernel.spills > 0);
  return card(
    { id: "build", title: "Build", aside },
    table("Resources of each kernel", stage.resources, [
      { title: "Kernel", kind: "name", cell: kernelName },
      { title: "Registers", kind: "number", cell: (kernel) => formatCount(kernel.registers) },
      { title: "Shared memory", kind: "number", cell: (kernel) => formatBytes(kernel.shared_bytes) },
      {
        title: "Spills a thread",
        kind: "number",
        cell: ({ spills }) => (spills > 0 ? badge(VERDICTS.error, formatBytes(spills)) : "None"),
      },
      {
        title: "Stack",
        kind: "number",
        cell: ({ stack_bytes: bytes }) => typeof bytes === "number" && formatBytes(bytes),
      },
    ]),
    spilling && warnings(["registers spill to memory; use fewer live values or smaller blocks"]),
    output("Compiler output", [stdout, stderr].filter((text) => text.trim()).join("\n"), !success),
    command && disclosure({ title: "Command" }, h("pre", { class: "wrapped", tabindex: "0" }, command)),
  );
}
