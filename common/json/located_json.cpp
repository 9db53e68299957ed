#include "common/json/located_json.hpp"

#include <algorithm>
#include <utility>

namespace kernelpad {

std::size_t JsonLines::line_of(JsonPath path) const {
    while (!path.empty() && !m_lines.contains(path)) {
        path.pop_back();
    }
    return path.empty() ? 1 : m_lines.at(path);
}

void JsonLines::open(bool is_list) {
    if (!m_items.empty() && m_items.back() >= 0) {
        key(std::to_string(m_items.back()++));
    }
    m_path.emplace_back();
    m_items.push_back(is_list ? 0 : -1);
}

void JsonLines::close() {
    m_path.pop_back();
    m_items.pop_back();
}

void JsonLines::key(std::string name) {
    m_path.back() = std::move(name);
    const auto [entry, is_new] = m_lines.try_emplace(m_path, m_line);
    if (!is_new) {
        m_duplicate_keys.push_back({m_path.back(), m_line, std::exchange(entry->second, m_line)});
        // The later value replaces the earlier, so the lines of everything inside that are dropped.
        m_lines.erase(std::next(entry), std::find_if(entry, m_lines.end(), [this](const auto& other) {
                          return std::ranges::mismatch(m_path, other.first).in1 != m_path.end();
                      }));
    }
}

}  // namespace kernelpad
