#include "common/http/http.hpp"

#include <algorithm>

#include <strings.h>

namespace kernelpad::http {
namespace {

auto named(std::string_view name) {
    return [name](const Headers::Line& line) {
        return line.first.size() == name.size() && strncasecmp(line.first.data(), name.data(), name.size()) == 0;
    };
}

}  // namespace

void Headers::set(std::string_view name, std::string_view value) {
    Line line(name, value);
    erase(line.first);
    m_lines.push_back(std::move(line));
}

void Headers::erase(std::string_view name) {
    std::erase_if(m_lines, named(name));
}

std::optional<std::string_view> Headers::find(std::string_view name) const {
    const auto line = std::ranges::find_if(m_lines, named(name));
    return line == m_lines.end() ? std::nullopt : std::optional<std::string_view>(line->second);
}

}  // namespace kernelpad::http
