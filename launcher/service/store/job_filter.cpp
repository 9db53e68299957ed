#include "launcher/service/store/job_filter.hpp"

#include <algorithm>
#include <clocale>
#include <cwctype>

#include <fmt/core.h>

#include "common/text/utf8.hpp"

namespace kernelpad::service {
namespace {

// SQLite's own lower() knows only ASCII. Going through upper case makes one letter of the two forms of a small sigma.
std::string fold_case(std::string_view text) {
    static auto* const unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    if (unicode == nullptr) {
        throw failure("the locale C.UTF-8 is not installed");
    }
    std::string folded;
    while (!text.empty()) {
        const char32_t letter = take_code_point(text).value_or(k_replacement_character);
        append_utf8(folded, towlower_l(towupper_l(letter, unicode), unicode));
    }
    return folded;
}

}  // namespace

void define_filter_functions(sqlite::Database& database) {
    database.define_function("fold_case", fold_case);
}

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
        require(filter.matches_part ? fmt::format("instr(fold_case({}), fold_case(?))", column)
                                    : fmt::format("{} = ?", column),
                text);
    };
    require_name("state", filter.state);
    require_name("verdict", filter.verdict);
    require_text(filter.matches_part ? "gpu || iif(json_extract(record, '$.local'), ' local', '')" : "gpu", filter.gpu);
    require_text("user", filter.user);
    require_text("task", filter.task);
    require_text("machine", filter.machine);
    require("id BETWEEN lower(?) AND lower(?) || '~'", filter.id_prefix);
    require("page_token = ?", filter.page_token);
    require("user = ? AND (json_extract(record, '$.from_submitter') OR json_extract(record, '$.mode') != 'private')",
            filter.open_to);
    if (filter.run_id) {
        sql += " AND json_extract(record, '$.run_id') = ? AND NOT json_extract(record, '$.local')";
        values.emplace_back(*filter.run_id);
    }
    return filter.is_unfinished ? sql + " AND verdict IS NULL" : sql;
}

}  // namespace kernelpad::service
