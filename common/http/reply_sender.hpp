#pragma once

#include "common/http/paced_socket.hpp"
#include "common/http/server.hpp"

namespace kernelpad::http {

// Says how a reply must be sent, given its request and the state of its connection.
struct ReplyTerms {
    bool wants_body = true;
    bool understands_chunks = true;
    bool keeps_alive = false;
};

// Returns whether the connection can carry another request. After a throw it must be cut.
Async<bool> send_reply(PacedSocket& socket, Reply& reply, ReplyTerms terms);

}  // namespace kernelpad::http
