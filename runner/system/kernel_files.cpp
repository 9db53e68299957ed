#include "runner/system/kernel_files.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <unistd.h>

#include "common/text/text.hpp"

namespace kernelpad {

std::string read_to_end(int descriptor) {
    std::string text;
    std::array<char, 4096> buffer;
    for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()))) > 0;) {
        text.append(buffer.data(), count);
    }
    return text;
}

std::string read_kernel_file(const fs::path& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return file ? read_to_end(file.get()) : std::string();
}

std::optional<std::string_view> kernel_field(std::string_view text, std::string_view key) {
    constexpr std::string_view separators = ": \t";
    for (std::string_view line : split_lines(text)) {
        if (line.starts_with(key) && line.find_first_of(separators, key.size()) == key.size()) {
            return trim(line.substr(std::min(line.size(), line.find_first_not_of(separators, key.size()))));
        }
    }
    return std::nullopt;
}

std::optional<std::uint64_t> kernel_number(std::string_view text, std::string_view key) {
    const std::string_view value = kernel_field(text, key).value_or("");
    return parse_number<std::uint64_t>(value.substr(0, value.find_first_of(" \t")));
}

std::vector<int> numbered_entries(const fs::path& folder) {
    std::vector<int> numbers;
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
        if (const std::optional<int> number = parse_number<int>(entry->path().filename().native())) {
            numbers.push_back(*number);
        }
    }
    std::ranges::sort(numbers);
    return numbers;
}

}  // namespace kernelpad
