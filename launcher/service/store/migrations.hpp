#pragma once

#include <span>
#include <string_view>

#include "launcher/traces/sqlite.hpp"

namespace kernelpad::service {

// Script n takes the database from version n to n + 1. A script that has been released is never edited.
[[nodiscard]] std::span<const std::string_view> schema_migrations();

// Runs the missing scripts in one transaction. Throws bad input, and leaves the file as it is, if the database is
// another program's or a newer kernelpad's.
void migrate(sqlite::Database& database, std::span<const std::string_view> migrations);

}  // namespace kernelpad::service
