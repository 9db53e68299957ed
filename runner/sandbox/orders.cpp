#include "runner/sandbox/orders.hpp"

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

static void declare(Keys& keys, Orders& orders) {
    keys.add("argv", orders.argv);
    keys.add("environment", orders.environment);
    keys.add("folder", orders.folder);
    keys.add("isolation", orders.isolation);
    keys.add("landlock_version", orders.landlock_version);
    keys.add("memory_events", orders.memory_events);
    keys.add("process_events", orders.process_events);
    keys.add("memory_bytes", orders.limits.memory_bytes);
    keys.add("disk_bytes", orders.limits.disk_bytes);
    keys.add("processes", orders.limits.processes);
    keys.add("readable", orders.readable);
    keys.add("writable", orders.writable);
    keys.add("devices", orders.devices);
    keys.add("internet_sockets", orders.internet_sockets);
    keys.add("become_nobody", orders.become_nobody);
    keys.add("logs_lookups", orders.logs_lookups);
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

std::string encode_orders(const Orders& orders) {
    return write_json(write_keys(orders));
}

Orders decode_orders(std::string_view text) {
    const json::value value = parse_json(text, "the supervisor's orders");
    return read_keys<Orders>(Fields(value, "orders"));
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
