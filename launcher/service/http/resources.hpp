#pragma once

#include "launcher/service/options.hpp"

// What the service asks of the system, and how it keeps within that.
namespace kernelpad::service {

// What clients may hold open, so that jobs have the rest.
struct ClientDescriptors {
    std::size_t connections = 0;
    // Profiles and traces on their way in or out.
    std::size_t files = 0;
};

// Raises the limit of descriptors as far as is needed and allowed, and divides it.
[[nodiscard]] ClientDescriptors divide_descriptors(const Options& options);

// Has the allocator give large blocks back to the system once they are freed.
void keep_heap_small();

}  // namespace kernelpad::service
