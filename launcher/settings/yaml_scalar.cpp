#include "launcher/settings/yaml_scalar.hpp"

#include <cstdlib>
#include <limits>

#include <fmt/core.h>
#include <regex.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// This wraps POSIX regular expressions, since std::regex recurses once for every character.
class Pattern {
public:
    explicit Pattern(std::string_view expression) {
        if (regcomp(&m_compiled, fmt::format("^({})$", expression).c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
            throw failure(fmt::format("cannot compile the pattern {}", expression));
        }
    }
    Pattern(const Pattern&) = delete;
    Pattern& operator=(const Pattern&) = delete;
    ~Pattern() { regfree(&m_compiled); }

    [[nodiscard]] bool matches(const std::string& text) const {
        return regexec(&m_compiled, text.c_str(), 0, nullptr, 0) == 0;
    }

private:
    regex_t m_compiled{};
};

std::string without_sign_and_underscores(const std::string& raw_text) {
    return replace_all(std::string_view(raw_text).substr(raw_text.find_first_not_of("+-")), "_", "");
}

json::value resolve_integer(const std::string& raw_text) {
    const std::string digits = without_sign_and_underscores(raw_text);
    const int base = digits.starts_with("0x") ? 16 : digits.starts_with("0b") ? 2 : digits.starts_with('0') ? 8 : 10;
    const bool is_negative = raw_text.starts_with('-');

    // Colons separate digits in base 60.
    std::uint64_t magnitude = 0;
    bool fits = true;
    for (const std::string_view part : split(std::string_view(digits).substr(base == 16 || base == 2 ? 2 : 0), ':')) {
        std::uint64_t value = 0;
        fits = fits && std::from_chars(part.data(), part.data() + part.size(), value, base).ec == std::errc{} &&
               !__builtin_mul_overflow(magnitude, 60, &magnitude) &&
               !__builtin_add_overflow(magnitude, value, &magnitude);
    }
    constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63;
    if (!fits || (is_negative && magnitude > sign_bit)) {
        throw bad_input(fmt::format("{} is not an integer of at most 64 bits", raw_text), "put it in quotes");
    }
    if (!is_negative && magnitude >= sign_bit) {
        return magnitude;
    }
    return static_cast<std::int64_t>(is_negative ? 0 - magnitude : magnitude);
}

double resolve_float(const std::string& raw_text) {
    const std::string digits = without_sign_and_underscores(raw_text);
    double magnitude = 0;
    for (const std::string_view part : split(digits, ':')) {
        // strtod rounds to infinity and zero as Python does; the program never leaves the C locale.
        magnitude = magnitude * 60 + std::strtod(std::string(part).c_str(), nullptr);
    }
    return raw_text.starts_with('-') ? -magnitude : magnitude;
}

}  // namespace

json::value resolve_plain_scalar(const std::string& raw_text) {
    static const Pattern null("~|null|Null|NULL");
    static const Pattern yes("true|True|TRUE|yes|Yes|YES|on|On|ON");
    static const Pattern no("false|False|FALSE|no|No|NO|off|Off|OFF");
    static const Pattern integer("[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)");
    static const Pattern real(R"(([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?)"
                              R"(|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)");
    static const Pattern infinity(R"([-+]?\.(inf|Inf|INF))");
    static const Pattern not_a_number(R"(\.(nan|NaN|NAN))");
    static const Pattern date(
        "[0-9]{4}-([0-9]{2}-[0-9]{2}|[0-9]{1,2}-[0-9]{1,2}([Tt]| +)[0-9]{1,2}:[0-9]{2}:[0-9]{2}.*)");

    if (raw_text.empty() || null.matches(raw_text)) {
        return nullptr;
    }
    if (yes.matches(raw_text) || no.matches(raw_text)) {
        return yes.matches(raw_text);
    }
    if (integer.matches(raw_text)) {
        return resolve_integer(raw_text);
    }
    if (real.matches(raw_text)) {
        return resolve_float(raw_text);
    }
    if (infinity.matches(raw_text)) {
        return (raw_text.starts_with('-') ? -1 : 1) * std::numeric_limits<double>::infinity();
    }
    if (not_a_number.matches(raw_text)) {
        return std::numeric_limits<double>::quiet_NaN();
    }
    if (date.matches(raw_text)) {
        throw bad_input(fmt::format("{} is a date to YAML, and a job cannot carry dates", raw_text),
                        "put it in quotes");
    }
    return json::value(raw_text);
}

}  // namespace kernelpad
