#pragma once

// The referee of a native task. runner/audit/sandboxed_session.hpp lists the runner's requests and their answers.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "audit_spy.hpp"

namespace kernelpad::harness::detail {

template <Problem P>
class Referee {
public:
    Referee(AuditLink runner, AuditLink control, const std::vector<Case>& cases, bool flushes_cache)
        : m_runner(runner), m_control{control}, m_cases(cases), m_flushes_cache(flushes_cache) {}

    [[noreturn]] void serve() {
        while (true) {
            std::string line(k_most_request_bytes, '\0');
            int descriptor = -1;
            line.resize(m_runner.receive(line.data(), line.size(), &descriptor) - 1);
            const Case request(line);
            try {
                if (request.text("do") == "connect") {
                    m_submission = Peer{AuditLink(descriptor)};
                    answer("done", "connected");
                } else if (request.text("do") == "examine") {
                    examine(request.size("case"), request.flag("is_ranked"));
                } else {
                    play(request);
                }
            } catch (const AuditLink::Closed&) {
                answer("done", "gone");
            } catch (const std::exception& error) {
                answer("message", error.what());
                answer("done", "failed");
            }
        }
    }

private:
    using Staged = StagedProblem<P>;
    using Access = CallShape::Access;

    static constexpr std::size_t k_most_request_bytes = 4096;
    static constexpr double k_most_calls = 256;
    static constexpr double k_most_generating_ns = 30e6;
    // A wrong output may be near the right one by chance, but hardly this many times.
    static constexpr int k_tries = 3;
    static constexpr int k_most_redraws = 1000;
    // A slow check sees only a secret choice of a round's outputs. Skipping half of the calls then passes once in
    // 4,096.
    static constexpr std::size_t k_fewest_checks = 12;
    static constexpr std::int64_t k_checking_ns = 3'000'000;
#ifdef KERNELPAD_CPU
    static constexpr bool k_is_on_gpu = false;
#else
    static constexpr bool k_is_on_gpu = true;
#endif
    // On a CPU, a larger round would push its own inputs out of the last cache.
    static constexpr double k_most_round_bytes = k_is_on_gpu ? 1e9 : 12e6;
    static constexpr std::size_t k_largest_cpu_cache_bytes = std::size_t{64} << 20U;
    // A CPU shares all but its nearest caches with other programs, which would make the time of a large copy vary.
    static constexpr std::size_t k_fixed_work_bytes = std::size_t{128} << (k_is_on_gpu ? 20U : 10U);
    static constexpr int k_fixed_work_runs = k_is_on_gpu ? 20 : 500;
    // On a GPU each word of the sample is a copy of its own, on the clock.
    static constexpr std::size_t k_sampled_words = k_is_on_gpu ? 12 : 128;

    struct Peer {
        AuditLink link;
        std::size_t block_bytes = 0;
    };

    struct Plan {
        std::uint64_t decoy_seed = 0;
        CallShape shape;
        std::size_t row_bytes = 0;
        std::size_t most_calls = 1;
    };

    // A Buffer that the kernel gets, in the referee's own memory and in the shared block.
    struct Twin {
        char* own;
        char* shared;
        std::size_t bytes;
        bool is_written;
    };

    static std::int64_t now_ns() {
        return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
    }

    // Each input has its own, since an input gives its seed away.
    static std::uint64_t secret_seed() {
        std::random_device device;
        return std::uint64_t{device()} << 32U | device();
    }

    static std::string contents_of(const Staged& staged) {
        std::string bytes(reinterpret_cast<const char*>(staged.problem.get()), sizeof(P));
        for (const Allocation& buffer : staged.buffers) {
            bytes.resize(bytes.size() + buffer.bytes);
            device::download(&bytes[bytes.size() - buffer.bytes], buffer.memory, buffer.bytes);
        }
        return bytes;
    }

    static Mismatch check(const Staged& staged) {
        try {
            return staged.problem->check();
        } catch (const Fatal&) {
            throw;
        } catch (const std::exception& error) {
            return std::string("the check threw an exception: ") + error.what();
        }
    }

    // Exploring gives each case a job's seed. The case then stands for one input, the one that a test would get.
    static std::vector<std::uint64_t> read_job_seeds() {
        std::vector<std::uint64_t> seeds;
        std::ifstream file(take_variable("KERNELPAD_JOB_SEEDS").value_or(""));
        for (std::string line; std::getline(file, line);) {
            seeds.push_back(static_cast<std::uint64_t>(from_text<std::int64_t>(line).value_or(0)));
        }
        return seeds;
    }

    // The output is unwritten, so this only shows whether the check can compute its reference.
    static void require_passable(const Staged& staged) {
        has_expected_nan() = false;
        static_cast<void>(staged.problem->check());
        if (has_expected_nan()) {
            throw std::runtime_error("the reference gives NaN, which no output matches");
        }
    }

    void answer(const std::string& key, std::string_view value) const {
        const std::string line = key + ": " + on_one_line(value) + "\n";
        m_runner.send(line.data(), line.size());
    }

    void examine(std::size_t case_number, bool is_ranked) {
        Plan& plan = m_plans[case_number];
        plan.decoy_seed = secret_seed();
        const std::int64_t began = now_ns();
        const Staged decoy(m_cases.at(case_number), plan.decoy_seed);
        const auto generating_ns = static_cast<double>(now_ns() - began);
        const std::string contents = contents_of(decoy);
        plan.shape = spy_on(decoy, m_letters);
        plan.row_bytes = decoy.row_bytes;
        if (contents_of(decoy) != contents) {
            throw std::runtime_error("run() must only call the kernel, and keep nothing that it returns");
        }
        const Staged other(m_cases.at(case_number), secret_seed());
        if (spy_on(other, m_letters) != plan.shape) {
            throw std::runtime_error(
                "the kernel's sizes and numbers must depend on the case alone; put what is random into a Buffer");
        }
        if (is_ranked) {
            const double affordable = std::min({k_most_calls, k_most_generating_ns / generating_ns,
                                                k_most_round_bytes / static_cast<double>(plan.row_bytes + 1)});
            plan.most_calls = static_cast<std::size_t>(std::max(1.0, affordable));
            answer("reference_ns", to_text(time_fixed_work()));
            const bool varies = contents_of(other).substr(sizeof(P)) != contents.substr(sizeof(P));
            answer("weakness", !varies ? "the inputs are the same for every seed, so an output could be remembered"
                               : accepts_zeros(case_number)
                                   ? "the task's checker accepts zeros, so a kernel could pass without doing the work"
                                   : "");
        }
        if (!m_job_seeds.empty()) {
            require_passable(generate(case_number));
        }
        answer("most_calls", to_text(plan.most_calls));
        answer("takes_head_start", k_is_on_gpu ? "True" : "False");
        answer("fits_cpu_cache", !k_is_on_gpu && plan.row_bytes <= k_largest_cpu_cache_bytes ? "True" : "False");
        answer("harness_flushes_caches", m_flushes_cache ? "True" : "False");
        answer("done", "examined");
    }

    // A native task has no reference that could be called, so a copy on the device shows how quick the machine is.
    static std::int64_t time_fixed_work() {
        const Buffer<char> source(k_fixed_work_bytes);
        Buffer<char> target(k_fixed_work_bytes);
        std::int64_t best = std::numeric_limits<std::int64_t>::max();
        for (int count = 0; count < k_fixed_work_runs; ++count) {
            device::wait();
            const std::int64_t began = now_ns();
            device::copy(target.data(), source.data(), k_fixed_work_bytes);
            device::wait();
            best = std::min(best, now_ns() - began);
        }
        return best;
    }

    [[nodiscard]] bool accepts_zeros(std::size_t case_number) const {
        for (int count = 0; count < k_tries; ++count) {
            const Staged staged = generate(case_number);
            for (std::size_t i = 0; i < staged.buffers.size(); ++i) {
                if (m_plans.at(case_number).shape.access[i] == Access::written) {
                    device::fill(staged.buffers[i].memory, 0, staged.buffers[i].bytes);
                }
            }
            if (check(staged)) {
                return false;
            }
        }
        return true;
    }

    // The player's Buffers have the decoy's shape, so a rare input of another shape is passed over.
    [[nodiscard]] Staged generate(std::size_t case_number) const {
        for (int count = 0; count < k_most_redraws; ++count) {
            const Case& parameters = m_cases.at(case_number);
            Staged staged(parameters, m_job_seeds.empty()
                                          ? Random(secret_seed())
                                          : random_for(parameters, m_job_seeds.at(case_number)).fork(0));
            if (spy_on(staged, m_letters) == m_plans.at(case_number).shape) {
                return staged;
            }
        }
        throw std::runtime_error("the kernel's sizes and numbers must depend on the case alone");
    }

    // Returns the CPU on which the player waits.
    int announce(Peer& player, Announcement round, const Plan& plan) {
        const std::size_t bytes = k_first_row + (plan.most_calls * plan.row_bytes);
        if (bytes > m_block_bytes) {
            m_block.reset();
            m_block = std::make_unique<device::SharedBlock>(bytes, -1);
            m_block_bytes = bytes;
        }
        const bool is_new = std::exchange(player.block_bytes, m_block_bytes) != m_block_bytes;
        round.new_block_bytes = is_new ? m_block_bytes : 0;
        device::upload(m_block->data(), &plan.decoy_seed, sizeof plan.decoy_seed);
        device::wait();
        player.link.send(&round, sizeof round, is_new ? m_block->descriptor() : -1);
        int cpu = -1;
        player.link.receive(&cpu, sizeof cpu);
        return cpu;
    }

    [[nodiscard]] std::vector<Twin> twins_of(const std::vector<Staged>& staged, std::size_t calls,
                                             const Plan& plan) const {
        std::vector<Twin> twins;
        for (std::size_t call = 0; call < calls; ++call) {
            char* row = m_block->data() + k_first_row + (call * plan.row_bytes);
            const std::vector<Allocation>& buffers = staged[call % staged.size()].buffers;
            for (std::size_t i = 0; i < buffers.size(); ++i) {
                if (plan.shape.access[i] != Access::none) {
                    twins.push_back({static_cast<char*>(buffers[i].memory), row + buffers[i].offset, buffers[i].bytes,
                                     plan.shape.access[i] == Access::written});
                }
            }
        }
        return twins;
    }

    // Returns secret pieces of the Buffers that the kernel may write.
    static std::vector<Twin> pick_sample(std::vector<Twin> twins) {
        std::erase_if(twins, [](const Twin& one) { return !one.is_written; });
        Random random(secret_seed());
        std::vector<Twin> words;
        while (!twins.empty() && words.size() < k_sampled_words) {
            const Twin& twin = twins[random.bits() % twins.size()];
            const std::size_t offset = random.bits() % twin.bytes / sizeof(std::uint64_t) * sizeof(std::uint64_t);
            words.push_back(
                {twin.own + offset, twin.shared + offset, std::min(sizeof(std::uint64_t), twin.bytes - offset), true});
        }
        return words;
    }

    static std::vector<std::uint64_t> read_sample(const std::vector<Twin>& words, char* Twin::* side) {
        std::vector<std::uint64_t> values(words.size());
        for (std::size_t i = 0; i < words.size(); ++i) {
            device::download(&values[i], words[i].*side, words[i].bytes);
        }
        return values;
    }

    void play(const Case& request) {
        const std::size_t case_number = request.size("case");
        const Plan& plan = m_plans.at(case_number);
        const double head_start_ns = request.number("head_start_ns");
        const Announcement round{.case_number = case_number,
                                 .calls = static_cast<std::uint64_t>(request.size("calls")),
                                 .decoy_seed = plan.decoy_seed,
                                 .row_bytes = plan.row_bytes,
                                 .delay_ns = static_cast<std::uint64_t>(request.number("delay_ns")),
                                 .is_idle = request.text("kernel") != "submission",
                                 .is_gated = head_start_ns > 0};
        std::vector<Staged> staged;
        while (staged.size() < (round.is_idle ? 1 : round.calls)) {
            staged.push_back(generate(case_number));
        }
        Peer& player = round.is_idle ? m_control : m_submission.value();
        const int cpu = announce(player, round, plan);
        const std::vector<Twin> twins = twins_of(staged, round.calls, plan);
        const std::vector<Twin> words = pick_sample(twins);

        const std::vector<std::uint64_t> sample = time_round(player.link, cpu, twins, words, request);
        for (const Twin& twin : twins) {
            if (twin.is_written && !round.is_idle) {
                device::copy(twin.own, twin.shared, twin.bytes);
            }
        }
        if (!round.is_idle && sample != read_sample(words, &Twin::own)) {
            answer("done", "late");
        } else if (const Mismatch mismatch = round.is_idle ? std::nullopt : find_mismatch(std::move(staged))) {
            answer("message", *mismatch);
            answer("done", "wrong");
        } else {
            for (const auto& [key, value] : m_times) {
                answer(key, value);
            }
            answer("done", "right");
        }
    }

    // Returns the sample, and leaves the round's times in m_times.
    std::vector<std::uint64_t> time_round(const AuditLink& player, int cpu, const std::vector<Twin>& twins,
                                          const std::vector<Twin>& words, const Case& request) {
        const StayOnCpu stay(cpu);
        const double head_start_ns = request.number("head_start_ns");
        const bool is_frozen = request.flag("is_frozen");
        bool was_queued = false;
        if (head_start_ns > 0) {
            player.signal();
            std::this_thread::sleep_for(
                std::chrono::duration<double, std::nano>(request.number("delay_ns") > 0 ? head_start_ns : 0));
            was_queued = player.is_signalled_within(head_start_ns);
        }
        if (is_frozen) {
            answer("cpu", to_text(cpu));
            answer("done", "ready");
            std::string line(k_most_request_bytes, '\0');
            m_runner.receive(line.data(), line.size());
        }
        const std::int64_t began = now_ns();
        for (const Twin& twin : twins) {
            device::copy(twin.shared, twin.own, twin.bytes);
        }
        device::wait();
        const std::int64_t released = now_ns();
        if (is_frozen) {
            answer("done", "released");
        }
        player.signal();
        if (head_start_ns > 0) {
            player.await_signal();
        }
        player.await_signal();
        std::vector<std::uint64_t> sample = read_sample(words, &Twin::shared);
        const std::int64_t ended = now_ns();
        m_times = {{"began", to_text(began)},
                   {"released", to_text(released)},
                   {"ended", to_text(ended)},
                   {"device_copy_ns", to_text(k_is_on_gpu ? released - began : 0)},
                   {"was_queued", was_queued ? "True" : "False"}};
        return sample;
    }

    static Mismatch find_mismatch(std::vector<Staged> staged) {
        Random random(secret_seed());
        const std::int64_t deadline = now_ns() + k_checking_ns;
        for (std::size_t count = 0; !staged.empty() && (count < k_fewest_checks || now_ns() < deadline); ++count) {
            std::swap(staged[random.bits() % staged.size()], staged.back());
            if (Mismatch mismatch = check(staged.back())) {
                return mismatch;
            }
            staged.pop_back();
        }
        return std::nullopt;
    }

    AuditLink m_runner;
    Peer m_control;
    std::optional<Peer> m_submission;
    const std::vector<Case>& m_cases;
    bool m_flushes_cache;
    std::string m_letters = take_variable("KERNELPAD_PARAMETERS").value_or("");
    std::vector<std::uint64_t> m_job_seeds = read_job_seeds();
    std::map<std::size_t, Plan> m_plans;
    std::unique_ptr<device::SharedBlock> m_block;
    std::size_t m_block_bytes = 0;
    std::map<std::string, std::string> m_times;
};

}  // namespace kernelpad::harness::detail
