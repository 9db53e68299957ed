#include "launcher/service/store/file_urls.hpp"

#include "common/text/text.hpp"

namespace kernelpad::service {
namespace {

constexpr std::string_view k_file_scheme = "file://";

}  // namespace

std::string without_file_urls(std::string_view message) {
    std::string kept;
    for (std::size_t start = 0; (start = message.find(k_file_scheme)) != std::string_view::npos;) {
        kept += message.substr(0, start);
        // The URL is percent-encoded, so it holds none of these characters.
        message.remove_prefix(std::min(message.find_first_of(" \n)`", start), message.size()));
        if (kept.ends_with(" (") && message.starts_with(')')) {
            kept.resize(kept.size() - 2);
            message.remove_prefix(1);
        } else if (kept.ends_with(": ")) {
            kept.resize(kept.size() - 2);
        }
    }
    return kept.append(message);
}

void remove_file_urls(Result& result) {
    result.error = without_file_urls(result.error);
    // Such a hint is a command that works only on the service's machine.
    if (contains(result.hint, k_file_scheme)) {
        result.hint.clear();
    }
    for (EvalResult& run : result.runs) {
        if (run.profile && run.profile->download_url.value_or("").starts_with(k_file_scheme)) {
            run.profile->download_url = run.share_url;
        }
    }
    for (Artifact& artifact : result.artifacts) {
        if (artifact.public_download_url.starts_with(k_file_scheme)) {
            artifact.archive_download_url = artifact.public_download_url = "";
        }
    }
}

}  // namespace kernelpad::service
