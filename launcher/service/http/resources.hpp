#pragma once

#include "launcher/service/options.hpp"

// These functions keep the service within the memory and the file descriptors that it has.
namespace kernelpad::service {

// Clients may hold this many descriptors, which leaves the rest for the jobs.
struct ClientDescriptors {
    std::size_t connections = 0;
    // These are for profiles and traces that are being sent or received.
    std::size_t files = 0;
};

// Raises the limit of descriptors as far as is needed and allowed, and divides it.
[[nodiscard]] ClientDescriptors divide_descriptors(const Options& options);

// Has the allocator give large blocks back to the system once they are freed.
void keep_heap_small();

}  // namespace kernelpad::service
