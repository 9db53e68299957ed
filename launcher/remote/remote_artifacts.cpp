#include "launcher/remote/remote_artifacts.hpp"

#include <fmt/core.h>

#include "common/json/fields.hpp"

namespace kernelpad {
namespace {

constexpr Millis k_artifact_retry_limit = std::chrono::seconds(30);
constexpr int k_most_cut_downloads = 3;

class StoredOnService final : public StoredBytes {
public:
    // The path is built here and not taken from the index, so that the token goes only to the service that was named.
    StoredOnService(ServiceClient& service, std::string path) : m_service(service), m_path(std::move(path)) {}

    Async<> read_all(ByteSink sink) override {
        std::uint64_t delivered = 0;
        for (int cuts = 0;; ++cuts) {
            // The service serves no ranges, so a second download skips what the sink has had.
            std::uint64_t to_skip = delivered;
            const http::BodySink forward = [&](std::string_view bytes) {
                const std::uint64_t skipped = std::min<std::uint64_t>(to_skip, bytes.size());
                to_skip -= skipped;
                delivered += bytes.size() - skipped;
                sink(bytes.substr(skipped));
            };
            ServiceCall call{.request = {.url = m_path},
                             .route = [&](const http::Response& /*head*/) { return http::BodySink(forward); },
                             .retry_limit = k_artifact_retry_limit};
            try {
                co_await m_service.send(call);
                co_return;
            } catch (const http::NetworkError&) {
                if (cuts == k_most_cut_downloads) {
                    throw;
                }
            }
        }
    }

    Async<bool> read_range(std::uint64_t /*offset*/, std::uint64_t /*length*/, ByteSink /*sink*/) override {
        co_return false;
    }

private:
    ServiceClient& m_service;
    std::string m_path;
};

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<std::vector<Artifact>> list_remote_artifacts(ServiceClient& service, std::string job_path) {
    ServiceCall call{.request = {.url = job_path + "/artifacts"}, .retry_limit = std::chrono::seconds(10)};
    const http::Response response = co_await service.send(call);
    const json::value document = parse_json(response.body, "the service's list of artifacts");
    std::vector<Artifact> index;
    for (const Fields& artifact : Fields(document, "answer").objects("artifacts")) {
        index.push_back(artifact_from_json(artifact));
    }
    co_return index;
}

std::unique_ptr<StoredBytes> open_remote_artifact(ServiceClient& service, const std::string& job_path,
                                                  const Artifact& artifact) {
    return std::make_unique<StoredOnService>(service, fmt::format("{}/artifacts/{}/zip", job_path, artifact.id));
}

}  // namespace kernelpad
