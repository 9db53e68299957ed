#include <map>
#include <utility>

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/text/utf8.hpp"
#include "launcher/settings/yaml.hpp"
#include "launcher/settings/yaml_syntax.hpp"

namespace kernelpad {
namespace {

// yaml-cpp may need over a hundred times the size of a file in memory before it reports the first value.
constexpr std::uint64_t k_max_yaml_bytes = k_mib;

// yaml-cpp gives the escapes \_ and \N as single bytes. All else is UTF-8 already.
std::string with_escapes_as_utf8(std::string_view scalar) {
    std::string text;
    while (!scalar.empty()) {
        const auto byte = static_cast<unsigned char>(scalar.front());
        append_utf8(text, take_code_point(scalar).value_or(byte));
    }
    return text;
}

// Copies yaml-cpp's graph into a tree. The limits end aliases that loop or multiply.
class YamlTreeBuilder {
public:
    explicit YamlTreeBuilder(std::string file) : m_file(std::move(file)) {}

    YamlNode build(const YAML::Node& source, const std::string& key, int depth) {
        YamlNode node{.location = yaml_location(m_file, source.Mark()), .key = key};
        m_bytes += key.size() + source.Scalar().size();
        if (depth > k_max_yaml_depth || ++m_values > k_max_yaml_values || m_bytes > k_max_config_bytes) {
            throw node.error(
                fmt::format("with its aliases expanded, the file exceeds the limit of {} levels, {} values or 32 MiB",
                            k_max_yaml_depth, k_max_yaml_values));
        }

        if (source.IsScalar()) {
            node.raw_text = with_escapes_as_utf8(source.Scalar());
            node.is_plain = is_plain(source.Tag(), node);
        } else if (source.IsSequence()) {
            node.kind = YamlNode::Kind::list;
            for (const YAML::Node& item : source) {
                node.children.push_back(build(item, key, depth + 1));
            }
        } else if (source.IsMap()) {
            node.kind = YamlNode::Kind::map;
            node.children = build_members(source, depth + 1);
        }
        return node;
    }

private:
    static bool is_plain(const std::string& tag, const YamlNode& node) {
        if (tag != "?" && tag != "!" && tag != "tag:yaml.org,2002:str") {
            throw node.error(fmt::format("the tag '{}' is not supported", tag), "write the value without it");
        }
        return tag == "?";
    }

    std::vector<YamlNode> build_members(const YAML::Node& source, int depth) {
        // As in PyYAML, merged members come first, and of several merged maps the first one wins.
        std::vector<YamlNode> merged;
        std::vector<YamlNode> own;
        std::map<std::string, std::string> own_locations;
        for (const auto& pair : source) {
            const YamlNode key = build(pair.first, "a key", depth);
            const json::value name =
                key.kind == YamlNode::Kind::scalar ? key.to_json() : throw key.error("a key must be text");
            YamlNode member = build(pair.second, name.is_string() ? key.raw_text : write_json(name), depth);
            member.location = key.location;
            if (key.is_plain && key.raw_text == "<<") {
                const std::vector<YamlNode> maps =
                    member.kind == YamlNode::Kind::list ? member.children : std::vector{member};
                std::vector<YamlNode> last_first;
                for (const YamlNode& map : maps) {
                    last_first.insert(last_first.begin(), map.members().begin(), map.members().end());
                }
                merged.insert(merged.end(), last_first.begin(), last_first.end());
            } else {
                member.replaced_location = std::exchange(own_locations[member.key], member.location);
                own.push_back(std::move(member));
            }
        }

        std::vector<YamlNode> members;
        std::map<std::string, std::size_t> positions;
        for (std::vector<YamlNode>* group : {&merged, &own}) {
            for (YamlNode& member : *group) {
                const std::size_t position = positions.try_emplace(member.key, members.size()).first->second;
                members.resize(positions.size());
                members[position] = std::move(member);
            }
        }
        return members;
    }

    std::string m_file;
    std::size_t m_values = 0;
    std::size_t m_bytes = 0;
};

}  // namespace

YamlNode load_yaml(const fs::path& path) {
    const std::string text = read_text_file(path, k_max_yaml_bytes);
    return YamlTreeBuilder(path.string()).build(parse_yaml(text, path.string()), "the file", 0);
}

}  // namespace kernelpad
