#pragma once

#include <string>

#include "common/job/result.hpp"

// A local run is known by file: URLs. They are of no use to the service's clients, and show the layout of its disk.
namespace kernelpad::service {

// Takes a message of the driver, which names a run by its id and its URL.
[[nodiscard]] std::string without_file_urls(std::string_view message);
void remove_file_urls(Result& result);

}  // namespace kernelpad::service
