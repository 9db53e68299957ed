#include "common/job/sealed_result.hpp"

#include <fmt/core.h>

#include "common/base/crypto.hpp"
#include "common/base/encoding.hpp"
#include "common/base/limits.hpp"
#include "common/job/stages.hpp"

namespace kernelpad {
namespace {

// More than a redacted result needs for the machine, the warnings and the failure, and for one case's status and times.
constexpr std::size_t k_room_beside_cases = 64 * k_kib;
constexpr std::size_t k_room_for_a_case = 1024;

std::size_t room_for_result(const Config& config) {
    std::size_t room = k_room_beside_cases;
    for (const Stage& stage : plan_stages(config)) {
        for (const Case& parameters : stage.cases) {
            // The spec stands in the harness's lines and in `cases`.
            room += k_room_for_a_case + (2 * write_json(json::string(case_line(parameters))).size());
        }
    }
    return room;
}

std::string key_bytes(std::string_view key) {
    return base64_decode(key).value_or("");
}

}  // namespace

std::string new_result_key(Mode mode) {
    return mode == Mode::private_ ? base64_encode(random_bytes(k_key_bytes)) : "";
}

std::string public_result_key(std::string_view private_key) {
    return private_key.empty() ? "" : base64_encode(public_key_of(key_bytes(private_key)));
}

Result seal_result(const Result& result, const Config& config) {
    std::string text = write_json(to_json(result));
    const std::size_t room = room_for_result(config);
    text.resize((text.size() + room - 1) / room * room, ' ');
    return {.success = result.success,
            .error = result.success ? "" : "the job was not carried out",
            .verdict = result.verdict,
            .task = {.mode = result.task.mode},
            .warnings = {"the rest of a private job's result is sealed; only the `kernelpad run` or the service that "
                         "sent the job has the key"},
            .sealed = base64_encode(seal_to_public_key(key_bytes(config.result_key), std::move(text)))};
}

Result open_result(const Result& sealed, std::string_view private_key, std::string_view what) {
    const std::optional<std::string> text =
        unseal_with_private_key(key_bytes(private_key), base64_decode(sealed.sealed).value_or(""));
    if (!text) {
        throw failure(fmt::format("{} is damaged, or sealed to another job's key", what));
    }
    return result_from_json(parse_json(*text, what), what);
}

}  // namespace kernelpad
