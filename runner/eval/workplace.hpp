#pragma once

#include <memory>
#include <optional>
#include <set>

#include "runner/sandbox/disk_share.hpp"
#include "runner/sandbox/job_folder.hpp"
#include "runner/sandbox/sandbox.hpp"
#include "runner/start/warm_box.hpp"

namespace kernelpad {

class JobPlace;

// A job folder with its sandbox. Jobs can take turns in one, and then share its fork servers. Only the files of the job
// whose turn it is are in the folder. Those of the others are parked in folders that no sandbox is shown.
class Workplace {
public:
    // `settings` must outlive it.
    explicit Workplace(const RunnerSettings& settings);

    [[nodiscard]] Sandbox& sandbox() { return m_sandbox; }
    // Whether some job's files could not be taken out, so that no other may enter.
    [[nodiscard]] bool is_spoilt() const { return m_is_spoilt; }

private:
    friend class JobPlace;

    // Moves the files of the job whose turn it is out of the folder.
    void park();
    void move_out(const fs::path& from, const fs::path& to) const;

    JobFolder m_folder;
    Sandbox m_sandbox;
    // These entries of the folder belong to no job.
    std::set<fs::path> m_fixtures;
    WarmBoxes m_boxes;
    JobPlace* m_present = nullptr;
    bool m_has_device = false;
    bool m_is_spoilt = false;
};

// One job's place in a workplace. All jobs that share one must be used from the same thread.
class JobPlace {
public:
    enum class Use { alone, shared };

    JobPlace(std::shared_ptr<Workplace> workplace, Use use) : m_workplace(std::move(workplace)), m_use(use) {}
    JobPlace(const JobPlace&) = delete;
    JobPlace& operator=(const JobPlace&) = delete;
    ~JobPlace() { leave(); }

    [[nodiscard]] Sandbox& sandbox() const { return m_workplace->sandbox(); }
    // It is null for a job that is alone.
    [[nodiscard]] WarmBoxes* shared_boxes() const { return m_use == Use::shared ? &m_workplace->m_boxes : nullptr; }

    // Call this before the job starts anything. Jobs that share a workplace have the same device.
    void assign_device(const Config& config, const Gpus& gpus) const;
    // Call this before the job reads or writes its folder, or starts a command.
    void enter();
    // Call this before the job removes its files, or it would remove those of another.
    void leave() noexcept;

private:
    friend class Workplace;

    std::shared_ptr<Workplace> m_workplace;
    Use m_use;
    std::optional<JobFolder> m_parked;
    // Parked files still count against the disk limit.
    std::optional<DiskShare> m_disk_share;
};

}  // namespace kernelpad
