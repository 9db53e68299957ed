#include "common/job/config_changes.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/error.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

bool holds_files(std::string_view key) {
    return key == "sources" || key == "headers";
}

json::value member_or_null(const json::object& object, std::string_view key) {
    return object.contains(key) ? object.at(key) : json::value();
}

json::object changed_files(const json::object& from, const json::object& to) {
    json::object changes;
    for (const json::object* files : {&to, &from}) {
        for (const json::key_value_pair& file : *files) {
            if (member_or_null(from, file.key()) != member_or_null(to, file.key())) {
                changes[file.key()] = member_or_null(to, file.key());
            }
        }
    }
    return changes;
}

void change_files(json::object& files, const json::object& changes) {
    for (const auto& [name, text] : changes) {
        if (text.is_null()) {
            files.stable_erase(name);
        } else {
            files[name] = text;
        }
    }
}

}  // namespace

json::object config_changes(const json::object& from, const json::object& to, std::span<const std::string_view> keys) {
    json::object changes;
    for (const std::string_view key : keys) {
        const json::value before = member_or_null(from, key);
        const json::value after = member_or_null(to, key);
        // The values are compared as text, since the order of a case's keys counts.
        if (write_json(before, JsonStyle::python) != write_json(after, JsonStyle::python)) {
            const bool is_by_file = holds_files(key) && before.is_object() && after.is_object();
            changes[key] = is_by_file ? changed_files(before.get_object(), after.get_object()) : after;
        }
    }
    return changes;
}

void apply_config_changes(json::object& config, const json::object& changes, std::span<const std::string_view> keys,
                          std::string_view who) {
    for (const auto& [key, value] : changes) {
        if (std::ranges::count(keys, std::string_view(key)) == 0) {
            throw bad_input(fmt::format("'{}' is not a key that {} can change", printable_line(key, 100), who));
        }
        if (holds_files(key) && value.is_object() && config[key].is_object()) {
            change_files(config[key].get_object(), value.get_object());
        } else {
            config[key] = value;
        }
    }
}

}  // namespace kernelpad
