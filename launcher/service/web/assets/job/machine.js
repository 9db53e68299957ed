// What the job ran on.

/** @import { Result } from "../types.js" */
import { formatBytes } from "../format.js";
import { card, facts } from "./parts.js";

/** @param {(string | false | 0 | undefined)[]} parts */
const listed = (...parts) => parts.filter(Boolean).join(", ");

/** @param {Result} result */
export function machineCard({ system, machine, isolation }) {
  const count = system.device_count > 1 ? `${system.device_count} × ` : "";
  const list = facts({
    Name: machine.name,
    GPU: system.gpu && listed(count + system.gpu, machine.gpu_memory_bytes && formatBytes(machine.gpu_memory_bytes)),
    Runtime:
      system.gpu &&
      listed(
        system.runtime,
        machine.gpu_arch && `arch ${machine.gpu_arch}`,
        machine.driver_version && `driver ${machine.driver_version}`,
      ),
    CPU: listed(system.cpu, machine.cpu_count && `${machine.cpu_count} ${machine.cpu_count > 1 ? "cores" : "core"}`),
    Memory: machine.memory_bytes ? formatBytes(machine.memory_bytes) : null,
    Compiler: machine.compiler && `${machine.compiler} ${machine.compiler_version ?? ""}`,
    PyTorch: system.torch,
    Platform: system.platform,
    Isolation: isolation,
  });
  return list && card({ id: "machine", title: "Machine" }, list);
}
