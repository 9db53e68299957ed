#include "common/trace/flows.hpp"

#include <functional>

#include "common/text/text.hpp"

namespace kernelpad::tracing {

std::uint64_t make_link(SourceId source, std::string_view category, std::string_view id) {
    const std::hash<std::string_view> hash;
    const std::uint64_t scope = hash(category) + source * 0x9E37'79B9'7F4A'7C15;
    // Ids that count up stay neighbours, which keeps look-ups in the cache.
    return (scope + parse_number<std::uint64_t>(id).value_or(hash(id))) | (std::uint64_t{1} << 63);
}

void FlowIndex::add(End end, std::uint64_t link) {
    std::deque<std::uint64_t>& links = end == End::from ? m_from : m_to;
    if (links.size() < k_max_flows) {
        links.push_back(link);
    } else {
        m_overflowed = true;
    }
}

void FlowIndex::close() {
    std::sort(m_from.begin(), m_from.end());
    std::sort(m_to.begin(), m_to.end());
    m_from.erase(std::unique(m_from.begin(), m_from.end()), m_from.end());
    std::erase_if(m_from, [&](std::uint64_t link) { return !std::binary_search(m_to.begin(), m_to.end(), link); });
}

std::optional<std::size_t> FlowIndex::find(std::uint64_t link) const {
    const auto found = std::lower_bound(m_from.begin(), m_from.end(), link);
    if (found == m_from.end() || *found != link) {
        return std::nullopt;
    }
    return found - m_from.begin();
}

}  // namespace kernelpad::tracing
