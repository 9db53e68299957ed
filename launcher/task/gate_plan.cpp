#include "launcher/task/gate_plan.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include <fmt/core.h>

#include "common/job/paired.hpp"
#include "common/job/variants.hpp"
#include "common/text/text.hpp"
#include "launcher/task/base_task.hpp"
#include "launcher/task/checkout.hpp"
#include "launcher/task/task.hpp"

namespace kernelpad {
namespace {

// Returns paths relative to `folder`. It skips hidden folders, and follows a link out of `root` only to a task itself.
std::set<fs::path> task_files_under(const fs::path& folder, const fs::path& root) {
    std::set<fs::path> files;
    std::set<fs::path> visited;
    std::error_code unreadable;
    for (std::deque<fs::path> left{""}; !left.empty(); left.pop_front()) {
        const fs::path real = fs::canonical(folder / left.front(), unreadable);
        if (!visited.insert(real).second) {
            continue;
        }
        const bool is_inside = is_within(real, root);
        for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(real, unreadable), {})) {
            const fs::path name = entry.filename();
            if (is_task_file(name)) {
                files.insert(left.front() / name);
            } else if (is_inside && !name.native().starts_with('.') && fs::is_directory(entry, unreadable)) {
                left.push_back(left.front() / name);
            }
        }
    }
    return files;
}

// What a task names by an absolute path is the same for both sides.
void refuse_shared_paths(const Config& base, const fs::path& task_file, const RevisionTree& tree) {
    const std::vector<fs::path> sources = listed_sources(task_file);
    std::vector<std::string> words(sources.begin(), sources.end());
    words.insert(words.end(), base.include_dirs.begin(), base.include_dirs.end());
    words.insert(words.end(), base.compile_flags.begin(), base.compile_flags.end());
    for (const std::string& word : words) {
        const std::size_t start = word.find(tree.checkout().native());
        if (start != std::string::npos && tree.differs_at(word.substr(start))) {
            throw bad_input(
                fmt::format("{} has changed, and both sides would read the new one; list the files "
                            "in task.yml, by relative paths",
                            word.substr(start)));
        }
    }
}

std::string name_of_task(const fs::path& file) {
    const fs::path name = (file.filename() == "task.yml" ? file.parent_path() : file).lexically_normal();
    return name.empty() ? "." : name.string();
}

class GatePlanner {
public:
    GatePlanner(const GateRequest& request, const std::vector<Gpu>& gpus,
                const std::function<PreparedJob(const JobRequest&)>& prepare)
        : m_request(request), m_gpus(gpus), m_prepare(prepare) {}

    void add(const fs::path& argument) {
        if (!fs::exists(argument)) {
            throw bad_input(fmt::format("there is no task or folder {}", argument.string()));
        }
        const bool is_folder = fs::is_directory(argument);
        const fs::path root = find_checkout(is_folder ? argument : argument.parent_path());
        RevisionTree& base = m_trees.try_emplace(root, root, m_request.against).first->second;
        if (!is_folder) {
            add_task(argument, base);
            return;
        }
        const std::set<fs::path> files = task_files_under(argument, root);
        if (files.empty()) {
            throw bad_input(fmt::format("there is no task.yml in or under {}", argument.string()));
        }
        for (const fs::path& file : files) {
            add_task(argument / file, base);
        }
        for (const fs::path& file :
             base.find_files(base.relative_path(argument / "task.yml").parent_path(), is_task_file)) {
            if (!files.contains(file)) {
                m_removed.push_back(argument / file);
            }
        }
    }

    [[nodiscard]] std::vector<GatePlan> plans() && {
        // These come last, because any of the arguments may hold a removed task under its new name.
        for (const fs::path& file : m_removed) {
            if (!m_renamed.contains(fs::weakly_canonical(fs::absolute(file))) && is_first_mention(file)) {
                m_plans.push_back({.task = name_of_task(file),
                                   .status = GateStatus::removed,
                                   .reason = "only the base has this task",
                                   .expects_comparison = true});
            }
        }
        return std::move(m_plans);
    }

private:
    bool is_first_mention(const fs::path& file) {
        return m_seen.insert(fs::weakly_canonical(fs::absolute(file))).second;
    }

    void add_task(const fs::path& file, RevisionTree& base) {
        if (!is_first_mention(file)) {
            return;
        }
        if ((m_request.job.submission || m_request.base_submission) && !m_plans.empty()) {
            throw bad_input("--submission and --base-submission go with a single task");
        }
        JobRequest job = m_request.job;
        job.task = file;
        job.mode = name_of(Mode::test);
        GatePlan plan{.task = name_of_task(file), .prepared = m_prepare(job)};

        const fs::path task = base.relative_path(file);
        const fs::path base_task = fs::exists(base.write(task)) ? task : follow_rename(task, base, plan);
        job.task = write_base_task(base, base_task, !job.submission && !m_request.base_submission).front();
        if (m_request.base_submission) {
            job.submission = base.write(base.relative_path(*m_request.base_submission));
        } else if (job.submission) {
            const fs::path kernel = base.relative_path(*job.submission);
            job.submission = base.write(kernel);
            if (!fs::exists(*job.submission) && base_task != task) {
                // The kernel may have moved with its task.
                job.submission =
                    base.write(base_task.parent_path() / ("." / kernel).lexically_relative("." / task.parent_path()));
            }
        }
        const bool lacks_kernel = job.submission && !fs::exists(*job.submission);
        if (lacks_kernel && m_request.base_submission) {
            throw bad_input(fmt::format("{} has no file {}", m_request.against, *m_request.base_submission));
        }
        if (lacks_kernel || !fs::exists(*job.task)) {
            const bool has_task = fs::exists(*job.task);
            plan.status = GateStatus::new_;
            plan.reason = has_task
                              ? "only tested, since the base lacks this submission; --base-submission names another"
                              : "only tested, since the base lacks this task";
            plan.expects_comparison = plan.expects_comparison || has_task;
        } else {
            add_base(plan, job, base);
        }
        m_plans.push_back(std::move(plan));
    }

    // Takes a task that the base lacks under this path. Returns its path in the base, or the same path if it is new.
    fs::path follow_rename(const fs::path& task, RevisionTree& base, GatePlan& plan) {
        const std::vector<fs::path> deleted = base.deleted_files();
        const std::optional<fs::path> old = find_renamed_task(base, task, deleted);
        if (!old) {
            // A task that has vanished may be this one, changed beyond recognition.
            plan.expects_comparison = std::ranges::any_of(deleted, is_task_file);
            return task;
        }
        plan.renamed_from = name_of_task(*old);
        m_renamed.insert(base.checkout() / *old);
        return *old;
    }

    void add_base(GatePlan& plan, JobRequest job, const RevisionTree& tree) const {
        Config pair = plan.prepared->config;
        job.gpu = plan.prepared->gpu ? std::optional(plan.prepared->gpu->name) : std::nullopt;
        job.commit.reset();
        try {
            Config base = prepare_job(job, m_gpus, [](auto /*warnings*/) {}).config;
            if (base.benchmarks.empty()) {
                plan.status = pair.benchmarks.empty() ? GateStatus::same : GateStatus::new_;
                plan.reason = "only tested, since the base has no benchmarks";
                return;
            }
            plan.expects_comparison = true;
            if (base.lang != pair.lang) {
                throw bad_input(fmt::format("its lang is {}", name_of(base.lang)));
            }
            refuse_shared_paths(base, *job.task, tree);
            base.arch = pair.arch;
            base.commit = tree.commit();
            // Ranking by the last benchmark would leave the others untimed.
            base.ranking_by = pair.ranking_by = RankingBy::geom;
            pair.mode = Mode::benchmark;
            pair.variants = {variant_of(pair, base, "base"), Variant{.name = "new"}};
            pair.rounds = m_request.rounds;
            validate(pair);
            plan.prepared->config = std::move(pair);
        } catch (const Error& error) {
            plan.status = GateStatus::undecided;
            plan.reason = "it cannot be measured beside the base: " +
                          replace_all(error.what(), tree.folder().native() + '/', m_request.against + ':');
        }
    }

    const GateRequest& m_request;
    const std::vector<Gpu>& m_gpus;
    const std::function<PreparedJob(const JobRequest&)>& m_prepare;
    std::map<fs::path, RevisionTree> m_trees;
    std::set<fs::path> m_seen;
    // These are task files of the base that the working tree lacks, and those of them that it has under another path.
    std::vector<fs::path> m_removed;
    std::set<fs::path> m_renamed;
    std::vector<GatePlan> m_plans;
};

}  // namespace

std::vector<GatePlan> plan_gate(const GateRequest& request, const std::vector<Gpu>& gpus,
                                const std::function<PreparedJob(const JobRequest&)>& prepare) {
    validate_rounds(request.rounds);
    if (request.rounds.max < k_fewest_deciding_rounds) {
        throw bad_input(fmt::format("a gate needs {} rounds at least to decide", k_fewest_deciding_rounds));
    }
    GatePlanner planner(request, gpus, prepare);
    for (const std::string& task : request.tasks) {
        planner.add(task);
    }
    return std::move(planner).plans();
}

}  // namespace kernelpad
