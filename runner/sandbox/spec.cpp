#include "runner/sandbox/spec.hpp"

#include "common/json/keys.hpp"

// NOLINTBEGIN(misc-use-anonymous-namespace): Keys would not find a declare() there.
namespace kernelpad {

template <>
struct Codec<Environment> {
    static json::value write(const Environment& names) {
        json::object object;
        for (const auto& [name, value] : names) {
            object[name] = value;
        }
        return object;
    }

    static Environment read(const Fields& fields, std::string_view key) {
        Environment names;
        const Fields source = fields.object(key);
        for (const json::key_value_pair& member : source.members()) {
            names[member.key()] = source.text(member.key());
        }
        return names;
    }
};

template <>
struct Codec<Cpus> {
    static json::value write(const Cpus& cpus) { return json_array(cpus); }

    static Cpus read(const Fields& fields, std::string_view key) {
        Cpus cpus;
        for (const json::value& cpu : fields.members().at(key).as_array()) {
            cpus.push_back(cpu.to_number<int>());
        }
        return cpus;
    }
};

static void declare(Keys& keys, SandboxSpec& spec) {
    keys.add("argv", spec.argv);
    keys.add("environment", spec.environment);
    keys.add("folder", spec.folder);
    keys.add("isolation", spec.isolation);
    keys.add("landlock_version", spec.landlock_version);
    keys.add("memory_events", spec.memory_events);
    keys.add("process_events", spec.process_events);
    keys.add("memory_bytes", spec.limits.memory_bytes);
    keys.add("disk_bytes", spec.limits.disk_bytes);
    keys.add("processes", spec.limits.processes);
    keys.add("readable", spec.readable);
    keys.add("writable", spec.writable);
    keys.add("disk_bytes_of_others", spec.disk_bytes_of_others);
    keys.add("devices", spec.devices);
    keys.add("gives_up_devices", spec.gives_up_devices);
    keys.add("cpus", spec.cpus);
    keys.add("internet_sockets", spec.internet_sockets);
    keys.add("become_nobody", spec.become_nobody);
    keys.add("logs_lookups", spec.logs_lookups);
}

static void declare(Keys& keys, SupervisorReport& report) {
    keys.add("error", report.error);
    keys.add("status", report.status);
    keys.add("broken_limit", report.broken_limit);
    keys.add("left_processes", report.left_processes);
    keys.add("cpu_seconds", report.usage.cpu_seconds);
    keys.add("peak_memory_bytes", report.usage.peak_memory_bytes);
    keys.add("seconds", report.seconds);
}

Ending SupervisorReport::ending() const {
    if (!broken_limit.empty()) {
        return OverLimit{broken_limit};
    }
    return status < 0 ? Ending(Signalled{-status}) : Exited{status};
}

std::string encode_spec(const SandboxSpec& spec) {
    return write_json(write_keys(spec));
}

SandboxSpec decode_spec(std::string_view text) {
    const json::value value = parse_json(text, "the supervisor's spec");
    return read_keys<SandboxSpec>(Fields(value, "spec"));
}

std::string encode_report(const SupervisorReport& report) {
    return write_json(write_keys(report));
}

SupervisorReport decode_report(std::string_view text) {
    const json::value value = parse_json(text, "the supervisor's report");
    return read_keys<SupervisorReport>(Fields(value, "report"));
}

}  // namespace kernelpad
// NOLINTEND(misc-use-anonymous-namespace)
