#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "github/client.hpp"

namespace kernelpad::github {

// Downloads an artifact or a log, which the API hands out through a signed link to its storage. A broken transfer
// resumes with a fresh link. The sink gets each byte once and in order. No message shows the link.
class Download {
public:
    // `path` is the endpoint that redirects. For the time of `lateness`, a 404 or 403 from it is taken to mean "not
    // yet".
    Download(std::shared_ptr<Client> client, std::string path, Purpose purpose, Millis lateness = {});

    Async<> read_all(http::BodySink sink);
    // Returns false, and delivers nothing, if the storage serves no ranges or the whole file is not `size` bytes long.
    Async<bool> read_range(std::uint64_t offset, std::uint64_t length, std::uint64_t size, http::BodySink sink);

private:
    class Transfer;

    Async<> complete(Transfer& transfer);
    Async<http::Response> ask_for_link();
    // Returns the storage's answer; the body of a success has gone to the transfer.
    Async<http::Response> try_once(Transfer& transfer);

    std::shared_ptr<Client> m_client;
    Call m_call;
    Millis m_lateness;
    std::string m_link;
    SteadyTime m_link_expiry;
};

[[nodiscard]] Download artifact_download(std::shared_ptr<Client> client, std::uint64_t artifact_id,
                                         std::string_view name);
[[nodiscard]] Download log_download(std::shared_ptr<Client> client, std::uint64_t job_id);

}  // namespace kernelpad::github
