#include "runner/input/job_input.hpp"

#include "common/environment.hpp"
#include "common/fields.hpp"
#include "common/files.hpp"
#include "common/job/payload.hpp"
#include "common/limits.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_payload_file = "payload.json";
// Base64 of a config that does not compress, with room to spare.
constexpr std::uint64_t k_max_payload_bytes = 2 * k_max_config_bytes;

std::string take_payload_file() {
    std::string payload = read_file(k_payload_file, k_max_payload_bytes);
    fs::remove(k_payload_file);
    return payload;
}

std::string payload_of_event(const fs::path& event_file) {
    const json::value event = parse_json(read_file(event_file, k_max_payload_bytes), "the workflow's event file");
    return Fields(event, "event").object("inputs").get<std::string>("payload");
}

std::string find_payload() {
    if (fs::exists(k_payload_file)) {
        return take_payload_file();
    }
    if (const std::optional<std::string> event_file = get_env("GITHUB_EVENT_PATH")) {
        return payload_of_event(*event_file);
    }
    throw bad_input("there is no job: no payload.json in the working folder, and GITHUB_EVENT_PATH is not set",
                    "write one with `kernelpad pack TASK --payload > payload.json`");
}

}  // namespace

Config read_job_input() {
    return decode_payload(find_payload());
}

}  // namespace kernelpad
