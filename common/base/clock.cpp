#include "common/base/clock.hpp"

#include <ctime>

#include <fmt/chrono.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

std::string format_whole_seconds(WallTime time) {
    return fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(std::chrono::system_clock::to_time_t(time)));
}

}  // namespace

std::string format_time(WallTime time) {
    return format_whole_seconds(time) + "Z";
}

std::string format_precise_time(WallTime time) {
    const auto whole = std::chrono::floor<std::chrono::seconds>(time);
    const auto fraction = std::chrono::floor<std::chrono::microseconds>(time - whole);
    return fmt::format("{}.{:06}+00:00", format_whole_seconds(whole), fraction.count());
}

std::optional<WallTime> parse_time(std::string_view text) {
    std::string whole(text);
    // Python and databases also write a space after the date.
    if (whole.size() > 10 && whole[10] == ' ') {
        whole[10] = 'T';
    }
    std::tm parts{};
    const char* rest = strptime(whole.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
    // Beyond these years, nanoseconds since 1970 overflow.
    if (rest == nullptr || parts.tm_year < 0 || parts.tm_year > 300) {
        return std::nullopt;
    }
    WallTime time = std::chrono::system_clock::from_time_t(timegm(&parts));

    if (*rest == '.') {
        const std::string_view after_point(rest + 1);
        std::string digits(after_point.substr(0, after_point.find_first_not_of("0123456789")));
        rest += 1 + digits.size();
        digits.resize(9, '0');
        time += std::chrono::nanoseconds(parse_number<long>(digits).value_or(0));
    }
    if (*rest != '\0') {
        std::tm zone{};
        rest = strptime(rest, "%z", &zone);
        time -= std::chrono::seconds(zone.tm_gmtoff);
    }
    return rest != nullptr && *rest == '\0' ? std::optional(time) : std::nullopt;
}

}  // namespace kernelpad
