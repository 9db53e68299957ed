#pragma once

#include "runner/system/job_device.hpp"
#include "runner/system/lock_file.hpp"

namespace kernelpad {

// Tells the jobs of a machine who is timing and who is building. The two are in each other's way unless both jobs keep
// to their half of the cores. Each side sets its own mark before it looks for the other's, so one always sees the
// other.
class CoreMarks {
public:
    enum class Activity { timing, building };

    explicit CoreMarks(const JobDevice& device)
        : m_file(device.lock_folder() / "cores"), m_halves_cores(device.halves_cores()) {}

    void announce(Activity own) const { m_file.set_mark(first_byte_of(own) + (m_halves_cores ? 1 : 0)); }
    void withdraw() const { m_file.clear_marks(); }
    [[nodiscard]] bool shares_cores_with(Activity other) const {
        return m_file.has_other_marks(first_byte_of(other), m_halves_cores ? 1 : 2);
    }

private:
    // An activity's first byte is for jobs that use all cores, and its second for those that use half.
    [[nodiscard]] static std::int64_t first_byte_of(Activity activity) { return activity == Activity::timing ? 0 : 2; }

    LockFile m_file;
    bool m_halves_cores;
};

}  // namespace kernelpad
