#include "common/trace/trace_id.hpp"

#include <cctype>

#include "common/base/crypto.hpp"
#include "common/text/text.hpp"
#include "common/text/utf8.hpp"

namespace kernelpad::tracing {

std::string expand_trace_id(std::string_view pattern, std::size_t index) {
    std::string uuid = replace_all(random_uuid(), "-", "");
    for (char& c : uuid) {
        c = static_cast<char>(std::toupper(c));
    }
    return clean_utf8(replace_all(replace_all(pattern, "{uuid}", uuid), "{index}", std::to_string(index)));
}

std::string trace_id_for(const ProfileOptions& options, std::size_t ordinal, std::size_t benchmark_index) {
    return ordinal < options.trace_ids.size() ? clean_utf8(options.trace_ids[ordinal])
                                              : expand_trace_id(options.trace_id_template, benchmark_index);
}

std::string plain_name(std::string_view text) {
    std::string name(text.substr(0, 128));
    for (char& c : name) {
        const bool is_first = &c == name.data();
        if (std::isalnum(static_cast<unsigned char>(c)) == 0 && (is_first || (c != '-' && c != '.'))) {
            c = '_';
        }
    }
    return name;
}

std::string trace_file_name(std::string_view trace_id) {
    return (trace_id.empty() ? "trace" : plain_name(trace_id)) + ".json.gz";
}

}  // namespace kernelpad::tracing
