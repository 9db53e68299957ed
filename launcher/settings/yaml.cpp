#include "launcher/settings/yaml.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/text/spelling.hpp"
#include "common/text/utf8.hpp"
#include "launcher/settings/yaml_scalar.hpp"

namespace kernelpad {
namespace {

constexpr std::size_t k_max_duplicate_keys = 20;

void collect_duplicate_keys(const YamlNode& node, std::vector<std::string>& warnings) {
    if (!node.replaced_location.empty() && warnings.size() < k_max_duplicate_keys) {
        std::string warning = fmt::format("{}: '{}' is given again, so its value at {} is ignored", node.location,
                                          printable_line(node.key, 100), node.replaced_location);
        // An alias leads to the same map again, which must not give a second warning.
        if (std::ranges::count(warnings, warning) == 0) {
            warnings.push_back(std::move(warning));
        }
    }
    for (const YamlNode& child : node.children) {
        collect_duplicate_keys(child, warnings);
    }
}

}  // namespace

bool YamlNode::is_null() const {
    return kind == Kind::scalar && is_plain && raw_text.empty();
}

json::value YamlNode::to_json() const {
    if (kind == Kind::scalar) {
        return is_plain ? with_location([&] { return resolve_plain_scalar(raw_text); }) : json::value(raw_text);
    }
    if (kind == Kind::list) {
        return json_array(children, [](const YamlNode& item) { return item.to_json(); });
    }
    json::object object;
    for (const YamlNode& member : children) {
        object[member.key] = member.to_json();
    }
    return object;
}

const std::string& YamlNode::text() const {
    return kind == Kind::scalar && !is_null() ? raw_text : throw error(fmt::format("{} must be text", key));
}

std::int64_t YamlNode::integer() const {
    const json::value value = to_json();
    return value.is_int64() ? value.get_int64()
                            : throw error(fmt::format("{} must be a whole number, not {}", key, write_json(value)));
}

bool YamlNode::boolean() const {
    const json::value value = to_json();
    return value.is_bool() ? value.get_bool()
                           : throw error(fmt::format("{} must be true or false, not {}", key, write_json(value)));
}

std::vector<std::string> YamlNode::texts() const {
    std::vector<std::string> all;
    for (const YamlNode& item : items()) {
        all.push_back(item.text());
    }
    return all;
}

const std::vector<YamlNode>& YamlNode::items() const {
    return kind == Kind::list || is_null() ? children : throw error(fmt::format("{} must be a list", key));
}

const std::vector<YamlNode>& YamlNode::members() const {
    return kind == Kind::map || is_null() ? children
                                          : throw error(fmt::format("expected a map of keys and values in {}", key));
}

const YamlNode* YamlNode::find(std::string_view name) const {
    const auto found = std::ranges::find(members(), name, &YamlNode::key);
    return found == children.end() || found->is_null() ? nullptr : &*found;
}

const YamlNode& YamlNode::at(std::string_view name) const {
    if (const YamlNode* member = find(name)) {
        return *member;
    }
    const auto is_typo = [&](const YamlNode& other) {
        return other.key != name && closest_word(other.key, {&name, 1});
    };
    const auto typo = std::ranges::find_if(children, is_typo);
    throw error(fmt::format("'{}' is missing from {}", name, key),
                typo == children.end() ? "" : fmt::format("did you mean it by '{}' at {}?", typo->key, typo->location));
}

void YamlNode::allow_only(std::initializer_list<std::string_view> names) const {
    for (const YamlNode& member : members()) {
        if (std::ranges::count(names, member.key) == 0) {
            throw member.error(
                fmt::format("unknown key {} in {}", quote_input(member.key), key),
                did_you_mean(member.key, names, fmt::format("the keys are: {}", fmt::join(names, ", "))));
        }
    }
}

std::vector<std::string> YamlNode::duplicate_key_warnings() const {
    std::vector<std::string> warnings;
    collect_duplicate_keys(*this, warnings);
    return warnings;
}

Error YamlNode::error(std::string_view problem, std::string hint) const {
    return bad_input(fmt::format("{}: {}", location, problem), std::move(hint));
}

}  // namespace kernelpad
