#include "runner/sandbox/orders.hpp"

#include "common/json/fields.hpp"

namespace kernelpad {

std::string encode_orders(const Orders& orders) {
    json::object environment;
    for (const auto& [name, value] : orders.environment) {
        environment[name] = value;
    }
    return write_json(json::object{
        {"argv", json_array(orders.argv)},
        {"environment", environment},
        {"folder", orders.folder},
        {"isolation", std::string(name_of(orders.isolation))},
        {"memory_bytes", orders.limits.memory_bytes},
        {"disk_bytes", orders.limits.disk_bytes},
        {"processes", orders.limits.processes},
        {"readable", json_array(orders.readable)},
        {"writable", json_array(orders.writable)},
        {"devices", json_array(orders.devices)},
        {"internet_sockets", orders.internet_sockets},
        {"become_nobody", orders.become_nobody},
    });
}

Orders decode_orders(std::string_view text) {
    using Strings = std::vector<std::string>;
    const json::value value = parse_json(text, "the supervisor's orders");
    const Fields fields(value, "orders");
    Orders orders{
        .argv = fields.get<Strings>("argv"),
        .folder = fields.text("folder"),
        .isolation = parse_enum<Isolation>(fields.text("isolation")),
        .limits = {.memory_bytes = fields.get<std::uint64_t>("memory_bytes"),
                   .disk_bytes = fields.get<std::uint64_t>("disk_bytes"),
                   .processes = fields.get<std::uint64_t>("processes")},
        .readable = fields.get<Strings>("readable"),
        .writable = fields.get<Strings>("writable"),
        .devices = fields.get<Strings>("devices"),
        .internet_sockets = fields.get<bool>("internet_sockets"),
        .become_nobody = fields.get<bool>("become_nobody"),
    };
    const Fields environment = fields.object("environment");
    for (const auto& variable : environment.members()) {
        orders.environment[variable.key()] = environment.text(variable.key());
    }
    return orders;
}

std::string encode_report(const SupervisorReport& report) {
    const auto* over = std::get_if<OverLimit>(&report.ending);
    return write_json(json::object{
        {"error", report.error},
        {"over_limit", over != nullptr ? over->limit : std::string()},
        {"exit_code", exit_code_of(report.ending)},
        {"cpu_seconds", report.usage.cpu_seconds},
        {"peak_memory_bytes", report.usage.peak_memory_bytes},
        {"seconds", report.seconds},
    });
}

SupervisorReport decode_report(std::string_view text) {
    const json::value value = parse_json(text, "the supervisor's report");
    const Fields fields(value, "report");
    SupervisorReport report{
        .error = fields.text("error"),
        .usage = {.cpu_seconds = fields.get<double>("cpu_seconds"),
                  .peak_memory_bytes = fields.get<std::uint64_t>("peak_memory_bytes")},
        .seconds = fields.get<double>("seconds"),
    };
    const auto code = static_cast<int>(fields.get<std::int64_t>("exit_code"));
    if (std::string limit = fields.text("over_limit"); !limit.empty()) {
        report.ending = OverLimit{std::move(limit)};
    } else if (code < 0) {
        report.ending = Signalled{-code};
    } else {
        report.ending = Exited{code};
    }
    return report;
}

}  // namespace kernelpad
