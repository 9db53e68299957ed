#include "runner/input/job_input.hpp"

#include <cstdlib>
#include <cstring>

#include "common/base/encoding.hpp"
#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/base/limits.hpp"
#include "common/base/text_file.hpp"
#include "common/job/payload.hpp"
#include "common/job/sealed_payload.hpp"
#include "common/json/fields.hpp"
#include "github/sealed_blob.hpp"

namespace kernelpad {
namespace {

constexpr const char* k_payload_file = "payload.json";
// This holds the base64 of a config that does not compress, with room to spare.
constexpr std::uint64_t k_max_payload_bytes = 2 * k_max_config_bytes;

std::string take_payload_file() {
    std::string payload = read_text_file(k_payload_file, k_max_payload_bytes);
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

std::string required_for_blob(const char* name) {
    const std::optional<std::string> value = get_env(name);
    if (!value) {
        throw bad_input(std::string("the payload is in a git blob, but ") + name + " is not set");
    }
    return *value;
}

// The blob holds what the payload would have been, before its base64.
std::string payload_in_blob(const std::string& reference) {
    const Environment environment = current_environment();
    github::ClientOptions options{.api_url = required_for_blob("GITHUB_API_URL"),
                                  .repo = required_for_blob("GITHUB_REPOSITORY"),
                                  .network = {.proxy = http::proxy_from(environment)}};
    // A public repository gives its blobs to anyone.
    if (const std::optional<std::string> token = get_env("GITHUB_TOKEN")) {
        options.credentials.tokens = {*token};
    }
    EventLoop loop;
    github::Client client(std::move(options));
    return base64_encode(loop.run(github::load_sealed_blob(client, reference)));
}

// Erases the key from the environment, so that /proc no longer shows it and no child inherits it, whatever
// KERNELPAD_SANDBOX_ENV says.
std::optional<std::string> take_key_variable() {
    std::optional<std::string> value = get_env(k_key_variable);
    if (char* original = std::getenv(k_key_variable)) {
        explicit_bzero(original, std::strlen(original));
        unsetenv(k_key_variable);
    }
    return value;
}

}  // namespace

Config read_job_input() {
    const std::optional<std::string> key = take_key_variable();
    std::string payload = find_payload();
    if (is_sealed_payload(payload)) {
        const std::string bytes = open_payload(parse_payload_key(key), payload);
        payload = github::is_blob_reference(bytes) ? bytes : base64_encode(bytes);
    }
    return decode_payload(github::is_blob_reference(payload) ? payload_in_blob(payload) : payload);
}

}  // namespace kernelpad
