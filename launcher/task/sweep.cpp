#include "launcher/task/sweep.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/core.h>

#include "common/job/variants.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

// A '<' opens a template's arguments if it follows a name, and is no part of "<<" or "<=".
bool opens_template(std::string_view text, std::size_t at) {
    const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    const std::string_view before = trim(text.substr(0, at));
    const auto name = std::find_if_not(before.rbegin(), before.rend(), is_in_name).base();
    const std::string_view sign = text.substr(at, 2);
    return name != before.end() && std::isdigit(static_cast<unsigned char>(*name)) == 0 && sign != "<<" && sign != "<=";
}

// Marks each character that lies in double quotes or between a pair of brackets.
std::vector<bool> find_enclosed(std::string_view text) {
    constexpr std::string_view openers = "([{<\"";
    constexpr std::string_view closers = ")]}>\"";
    std::vector<bool> is_enclosed(text.size());
    std::vector<std::size_t> open;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        const bool is_quoted = !open.empty() && text[open.back()] == '"';
        if (is_quoted && letter != '"') {
            at += letter == '\\' ? 1 : 0;
            continue;
        }
        // A '<' that is still open at the end of other brackets was a comparison.
        while (!open.empty() && text[open.back()] == '<' && (letter == ')' || letter == ']' || letter == '}')) {
            open.pop_back();
        }
        if (!open.empty() && letter == closers[openers.find(text[open.back()])] && text.substr(at - 1, 2) != "->") {
            std::fill_n(is_enclosed.begin() + static_cast<std::ptrdiff_t>(open.back()), at - open.back(), true);
            open.pop_back();
        } else if (letter == '<' ? opens_template(text, at) : openers.find(letter) != std::string_view::npos) {
            open.push_back(at);
        }
    }
    return is_enclosed;
}

// Splits at each comma that is neither enclosed nor written as "\,".
std::vector<std::string> split_values(std::string_view text) {
    const std::vector<bool> is_enclosed = find_enclosed(text);
    std::vector<std::string> values(1);
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text.substr(at, 2) == "\\,") {
            values.back() += text[++at];
        } else if (text[at] == ',' && !is_enclosed[at]) {
            values.emplace_back();
        } else {
            values.back() += text[at];
        }
    }
    return values;
}

std::vector<Define> values_of_choice(const Define& choice) {
    if (!choice.value) {
        return {choice};
    }
    std::vector<Define> defines;
    for (const std::string& value : split_values(*choice.value)) {
        if (value.empty()) {
            throw bad_input(fmt::format("-D {}={} has an empty value", choice.name, *choice.value));
        }
        defines.push_back({choice.name, value});
    }
    return defines;
}

}  // namespace

std::vector<Variant> sweep_variants(const Config& job, std::span<const SweptFile> files,
                                    std::span<const std::string> choices) {
    std::vector<SweptFile> points(files.begin(), files.end());
    std::set<std::string> swept;
    for (const std::string& text : choices) {
        const Define choice = parse_define(text);
        if (!swept.insert(choice.name).second) {
            throw bad_input(fmt::format("-D {} is given twice", choice.name), "list its values, as in -D NAME=1,2,4");
        }
        const std::vector<Define> values = values_of_choice(choice);
        if (points.size() * values.size() > k_max_variants) {
            throw bad_input(fmt::format("the sweep has more than the limit of {} variants", k_max_variants),
                            "give fewer files or values");
        }
        std::vector<SweptFile> product;
        for (const SweptFile& point : points) {
            for (const Define& define : values) {
                SweptFile& added = product.emplace_back(point);
                added.name += fmt::format(" {}{}{}", define.name, define.value ? "=" : "", define.value.value_or(""));
                set_define(added.config, define);
            }
        }
        points = std::move(product);
    }
    std::vector<Variant> variants;
    variants.reserve(points.size());
    for (const SweptFile& point : points) {
        variants.push_back(variant_of(job, point.config, printable_line(point.name)));
    }
    return variants;
}

}  // namespace kernelpad
