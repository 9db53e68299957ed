#include "launcher/task/text_file.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/utf8.hpp"

namespace kernelpad {

std::string read_text_file(const fs::path& path, std::uint64_t limit) {
    std::string text = replace_all(read_file(path, limit), "\r\n", "\n");
    std::ranges::replace(text, '\r', '\n');
    if (text.starts_with("\xEF\xBB\xBF")) {
        text.erase(0, 3);
    }

    const std::size_t fault = std::min(find_invalid_utf8(text).value_or(text.size()), text.find('\0'));
    if (fault < text.size()) {
        const auto line = std::ranges::count(std::string_view(text).substr(0, fault), '\n') + 1;
        throw bad_input(fmt::format("{}:{}: not UTF-8 text (byte 0x{:02x})", path.string(), line,
                                    static_cast<unsigned char>(text[fault])),
                        "save the file as UTF-8");
    }
    return text;
}

}  // namespace kernelpad
