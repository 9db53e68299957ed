#pragma once

#include <memory>

#include "common/base/files.hpp"
#include "launcher/service/store/store.hpp"

namespace kernelpad::service {

// Creates or migrates the file. Throws bad input that names it. The caller keeps other servers away.
[[nodiscard]] std::unique_ptr<Store> open_sqlite_store(const fs::path& file);

}  // namespace kernelpad::service
