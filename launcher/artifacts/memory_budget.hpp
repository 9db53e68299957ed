#pragma once

#include "common/async/async.hpp"
#include "common/base/limits.hpp"

namespace kernelpad {

// Bounds the large files that are read into memory at once. A file's size is known only once its zip is here, so zips
// and files have a budget each. Whatever is larger than its budget is read alone.
class MemoryBudget {
public:
    // Up to this size nothing waits, so that a large result holds up no ordinary one.
    static constexpr std::uint64_t small_bytes = 256 * k_kib;

    // What one reader holds, until it is done with the file and all that it made of it.
    class Share {
    public:
        explicit Share(MemoryBudget& budget) : m_budget(budget) {}

        Async<> admit_zip(std::uint64_t bytes) { return take(m_budget.m_zips, bytes, m_zip); }
        Async<> admit_file(std::uint64_t bytes) { return take(m_budget.m_files, bytes, m_file); }
        void release_zip() { m_zip.reset(); }
        void release() {
            m_zip.reset();
            m_file.reset();
        }

    private:
        // A second try keeps what the first has got.
        static Async<> take(Semaphore& from, std::uint64_t bytes, Semaphore::Permit& held) {
            if (!held) {
                held = co_await from.acquire(bytes);
            }
        }

        MemoryBudget& m_budget;
        Semaphore::Permit m_zip;
        Semaphore::Permit m_file;
    };

    explicit MemoryBudget(std::uint64_t bytes) : m_zips(bytes), m_files(bytes) {}

private:
    Semaphore m_zips;
    Semaphore m_files;
};

}  // namespace kernelpad
