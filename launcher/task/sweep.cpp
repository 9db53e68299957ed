#include "launcher/task/sweep.hpp"

#include <set>

#include <fmt/core.h>

#include "common/job/variants.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad {
namespace {

std::vector<Define> values_of_choice(const Define& choice) {
    if (!choice.value) {
        return {choice};
    }
    std::vector<Define> defines;
    for (const std::string_view value : split(*choice.value, ',')) {
        if (value.empty()) {
            throw bad_input(fmt::format("-D {}={} has an empty value", choice.name, *choice.value));
        }
        defines.push_back({choice.name, std::string(value)});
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
