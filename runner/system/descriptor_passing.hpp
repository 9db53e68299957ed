#pragma once

#include <span>
#include <string>

namespace kernelpad {

// Sends the bytes over a Unix socket, and copies of the descriptors with them. Returns false if the other end has gone.
bool send_with_descriptors(int socket, std::string bytes, std::span<const int> descriptors);

}  // namespace kernelpad
