#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "common/async/async.hpp"
#include "common/base/files.hpp"
#include "common/http/url.hpp"

namespace kernelpad::http {

// Holds the certificates to trust, which are the system's and those of one more file. They are loaded on first use.
class TrustStore {
public:
    // Throws bad input if the file holds no certificate.
    explicit TrustStore(const std::optional<fs::path>& ca_file);
    ~TrustStore();

private:
    friend class Connection;
    struct State;
    std::unique_ptr<State> m_state;
};

// A TCP connection, with or without TLS. Each step throws NetworkError if it fails or outlasts its limit.
class Connection {
public:
    explicit Connection(const Executor& executor);
    ~Connection();

    // `limit` is for the name look-up, and again for each address.
    Async<> connect(const Url& peer, Millis limit);
    // Throws a plain Error for a certificate that is untrusted or another host's: no second try will mend that.
    Async<> start_tls(TrustStore& trust, const Url& server, Millis limit);

    // `silence` bounds the time without progress, not the whole.
    Async<> write(std::string_view bytes, Millis silence);
    // Returns 0 at the end of the stream.
    Async<std::size_t> read_some(std::span<char> buffer, Millis silence);

    // Call this between two requests. It returns whether the peer has neither closed the connection nor sent anything.
    [[nodiscard]] bool is_quiet() const;

private:
    struct State;
    std::shared_ptr<State> m_state;
};

}  // namespace kernelpad::http
