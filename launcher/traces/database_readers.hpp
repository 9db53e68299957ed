#pragma once

#include "common/trace/readers.hpp"
#include "launcher/traces/database.hpp"

// The profilers' databases are read here and not in common/trace/, so that the runner needs no SQLite.
// Each reader returns false for another profiler's database, and otherwise behaves like tracing::read_into().
namespace kernelpad {

// Reads what rocprofv3 writes by default since ROCm 7.
[[nodiscard]] bool read_rocpd(const ProfileDatabase& database, tracing::Trace& trace, const fs::path& path,
                              const tracing::ReadOptions& options);

// Reads what `nsys export --type sqlite` writes.
[[nodiscard]] bool read_nsys_export(const ProfileDatabase& database, tracing::Trace& trace, const fs::path& path,
                                    const tracing::ReadOptions& options);

}  // namespace kernelpad
