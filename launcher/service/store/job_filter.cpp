#include "launcher/service/store/job_filter.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace kernelpad::service {

std::string sql_condition(const JobFilter& filter, std::vector<sqlite::Value>& values) {
    std::string sql = "sequence < ?";
    values.emplace_back(filter.before_sequence.value_or(INT64_MAX));
    const auto require = [&](std::string_view condition, std::optional<std::string_view> value) {
        if (value) {
            sql.append(" AND ").append(condition);
            values.insert(values.end(), std::ranges::count(condition, '?'), *value);
        }
    };
    const auto require_name = [&](std::string_view column, const auto& value) {
        if (value) {
            require(fmt::format("{} = ?", column), name_of(*value));
        }
    };
    const auto require_text = [&](std::string_view column, std::optional<std::string_view> text) {
        require(filter.matches_part ? fmt::format("instr(lower({}), lower(?))", column) : fmt::format("{} = ?", column),
                text);
    };
    require_name("state", filter.state);
    require_name("verdict", filter.verdict);
    require_text("gpu", filter.gpu);
    require_text("user", filter.user);
    require_text("task", filter.task);
    require("id BETWEEN lower(?) AND lower(?) || '~'", filter.id_prefix);
    require("page_token = ?", filter.page_token);
    require("user = ? AND (json_extract(record, '$.from_submitter') OR json_extract(record, '$.mode') != 'private')",
            filter.open_to);
    return filter.is_unfinished ? sql + " AND verdict IS NULL" : sql;
}

}  // namespace kernelpad::service
