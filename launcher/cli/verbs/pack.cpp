#include <memory>

#include "common/base/encoding.hpp"
#include "common/base/environment.hpp"
#include "common/job/payload.hpp"
#include "common/job/sealed_payload.hpp"
#include "launcher/cli/defines.hpp"
#include "launcher/cli/replay.hpp"
#include "launcher/cli/shared_flags.hpp"
#include "launcher/cli/verbs.hpp"

namespace kernelpad {
namespace {

struct PackOptions {
    JobRequest job;
    SettingFlags settings;
    bool payload = false;
};

std::string sealed_if_keyed(const std::string& payload) {
    const PayloadKey key = parse_payload_key(get_env(k_key_variable));
    return key.bytes ? seal_payload(*key.bytes, base64_decode(payload).value()) : payload;
}

ExitCode pack_job(const PackOptions& options, Console& console) {
    const Settings settings = load_settings(options.settings);
    console.warn(settings.warnings);
    const PreparedJob job = prepare_with_history(options.job, settings.gpus, std::bind_front(&Console::warn, &console));
    console.warn(warnings_of_unused_defines(job));
    const Config& config = job.config;
    // The payload is encoded even if it is not printed, since that enforces the size limit.
    const std::string payload = encode_payload(config);
    if (!options.payload) {
        console.print(write_json(to_json(config), JsonStyle::python) + '\n');
    } else if (console.wants_json()) {
        console.print_json(json::object{{"payload", sealed_if_keyed(payload)}});
    } else {
        console.print(sealed_if_keyed(payload) + '\n');
    }
    return ExitCode::passed;
}

}  // namespace

Action verbs::pack(Flags& flags) {
    const auto options = std::make_shared<PackOptions>();
    add_job_flags(flags, options->job);
    flags.flag("--payload", options->payload, "Print the config encoded, as the workflow's payload input");
    add_settings_file_flag(flags, options->settings);
    flags.examples({
        "kernelpad pack examples/softmax-cpp --mode benchmark > config.json",
        "kernelpad pack examples/softmax-cpp --payload > payload.json && kernelpad-runner",
    });
    return [options](Console& console) { return pack_job(*options, console); };
}

}  // namespace kernelpad
