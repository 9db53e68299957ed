#include "runner/eval/workplace.hpp"

#include <algorithm>
#include <ranges>

namespace kernelpad {
namespace {

constexpr const char* k_parked_files = "files";

// A folder is listed in full before its entries are moved.
std::set<fs::path> entries_of(const fs::path& folder) {
    return {fs::directory_iterator(folder), fs::directory_iterator()};
}

void move_in(const fs::path& from, const fs::path& to) {
    for (const fs::path& entry : entries_of(from)) {
        const fs::path twin = to / entry.filename();
        if (fs::is_directory(fs::symlink_status(twin)) && fs::is_directory(fs::symlink_status(entry))) {
            move_in(entry, twin);
        } else {
            fs::rename(entry, twin);
        }
    }
}

}  // namespace

Workplace::Workplace(const RunnerSettings& settings)
    : m_sandbox(settings, m_folder.path()), m_fixtures(entries_of(m_folder.path())) {}

void Workplace::park() {
    if (m_present == nullptr) {
        return;
    }
    for (const std::shared_ptr<WarmBox>& box : m_boxes | std::views::values) {
        // A fork server reads its scripts from the folder as it starts.
        box->wait_for_imports();
        box->clear();
    }
    if (!m_present->m_parked) {
        m_present->m_parked.emplace();
    }
    move_out(m_folder.path(), m_present->m_parked->path() / k_parked_files);
    m_present->m_disk_share.emplace(m_present->m_parked->path());
    m_present = nullptr;
}

void Workplace::move_out(const fs::path& from, const fs::path& to) const {
    fs::create_directories(to);
    for (const fs::path& entry : entries_of(from)) {
        bool is_nobodys = m_fixtures.contains(entry);
        bool must_stay = false;
        for (const std::shared_ptr<WarmBox>& box : m_boxes | std::views::values) {
            const auto lies_in_it = [&](const fs::path& folder) { return is_within(folder, entry); };
            is_nobodys = is_nobodys || box->own_folders().contains(entry);
            must_stay =
                must_stay || lies_in_it(box->box().root()) || std::ranges::any_of(box->mounted_folders(), lies_in_it);
        }
        if (is_nobodys) {
            continue;
        }
        if (must_stay) {
            move_out(entry, to / entry.filename());
        } else {
            remove_tree(to / entry.filename());
            fs::rename(entry, to / entry.filename());
        }
    }
}

void JobPlace::assign_device(const Config& config, const Gpus& gpus) const {
    if (!std::exchange(m_workplace->m_has_device, true)) {
        sandbox().device().assign(config, gpus);
    }
}

void JobPlace::enter() {
    if (m_use == Use::alone || m_workplace->m_present == this) {
        return;
    }
    if (m_workplace->is_spoilt()) {
        throw failure("the files of another job could not be moved out of this job's folder");
    }
    m_workplace->park();
    m_workplace->m_present = this;
    m_disk_share.reset();
    if (m_parked) {
        move_in(m_parked->path() / k_parked_files, m_workplace->m_folder.path());
    }
}

void JobPlace::leave() noexcept try { m_workplace->park(); } catch (const std::exception&) {
    m_workplace->m_present = nullptr;
    m_workplace->m_is_spoilt = true;
}

}  // namespace kernelpad
