#pragma once

// For `kernelpad check --run`, the harness gives the task's check() right and wrong outputs. The submission is known to
// be right, so the Buffers that it changes hold the answer. runner/check/trial_findings.hpp lists the lines.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit_link.hpp"

namespace kernelpad::harness::detail {

// The bytes of each Buffer of a problem.
using BufferContents = std::vector<std::string>;

// One input of a case.
struct TrialSample {
    std::vector<ElementType> types;
    BufferContents before;
    BufferContents after;
    // What check() says of the kernel's own output.
    Mismatch mismatch;
    // Makes the problem anew, fills its Buffers and calls check().
    std::function<bool(const BufferContents&)> accepts;

    [[nodiscard]] bool is_output(std::size_t buffer) const { return before[buffer] != after[buffer]; }

    // All outputs are changed at once, since some may be only the kernel's workspace.
    [[nodiscard]] std::vector<BufferContents> edited(const std::function<void(std::string&, std::size_t)>& edit) const {
        BufferContents contents = after;
        for (std::size_t buffer = 0; buffer < contents.size(); ++buffer) {
            if (is_output(buffer)) {
                edit(contents[buffer], buffer);
            }
        }
        return {contents};
    }

    [[nodiscard]] std::vector<BufferContents> with_fractions(const std::function<double(double)>& change) const {
        return unless_right(edited([&](std::string& bytes, std::size_t buffer) {
            const ElementType& type = types[buffer];
            for (std::size_t at = 0; type.has_fractions && at < bytes.size(); at += type.bytes) {
                type.write(&bytes[at], change(type.read(&bytes[at])));
            }
        }));
    }

    // A Buffer has no rows, so its last value stands for the last of them. It moves by half of the largest or more.
    [[nodiscard]] std::vector<BufferContents> with_last_values_spoilt() const {
        return unless_right(edited([&](std::string& bytes, std::size_t buffer) {
            const ElementType& type = types[buffer];
            if (type.read == nullptr) {
                return;
            }
            double peak = 0;
            for (std::size_t at = 0; at < bytes.size(); at += type.bytes) {
                const double size = std::abs(type.read(&bytes[at]));
                peak = std::isfinite(size) ? std::max(peak, size) : peak;
            }
            char* last = &bytes[bytes.size() - type.bytes];
            type.write(last, peak == 0 ? 1 : std::abs(type.read(last)) <= peak / 2 ? peak : 0);
        }));
    }

    // A kernel may do nothing, or copy an input to each output of its size.
    [[nodiscard]] std::vector<BufferContents> with_inputs() const {
        std::vector<BufferContents> all{before};
        for (std::size_t input = 0; input < before.size(); ++input) {
            BufferContents& contents = all.emplace_back(before);
            for (std::size_t buffer = 0; buffer < before.size(); ++buffer) {
                if (is_output(buffer) && before[buffer].size() == before[input].size()) {
                    contents[buffer] = before[input];
                }
            }
            if (contents == before) {
                all.pop_back();
            }
        }
        return all;
    }

    [[nodiscard]] std::vector<BufferContents> unless_right(std::vector<BufferContents> all) const {
        std::erase(all, after);
        return all;
    }
};

class CaseTrials {
public:
    CaseTrials(const ResultPipe& results, std::size_t case_number) : m_results(results), m_number(case_number) {}

    __attribute__((cold)) void run(const std::function<TrialSample(std::uint64_t)>& draw) {
        try {
            // The seeds are fixed, so that the same task gets the same answer.
            for (std::uint64_t seed = 0; seed < k_fewest_seeds || (seed < k_most_seeds && is_in_doubt()); ++seed) {
                take(draw(seed));
            }
            for (const auto& [name, is_accepted] : m_is_accepted) {
                write(name, is_accepted ? "accepted" : "refused");
            }
        } catch (const std::bad_alloc&) {
            write("skipped", "the trials ran out of memory");
        } catch (const std::exception& error) {
            write("failure", error.what());
        }
        write("done", "True");
    }

private:
    static constexpr std::uint64_t k_fewest_seeds = 3;
    static constexpr std::uint64_t k_most_seeds = 6;
    static constexpr double k_few_percent = 1.05;

    void write(const std::string& key, std::string_view value) const {
        m_results.write(to_text(m_number) + "." + key, value);
    }

    [[nodiscard]] bool is_in_doubt() const {
        return std::any_of(m_is_accepted.begin(), m_is_accepted.end(), [](const auto& trial) {
            return trial.second && trial.first.find("float") == std::string::npos;
        });
    }

    // A trial has no contents if it does not apply, and several if the check must refuse each.
    void attempt(const TrialSample& sample, const std::string& name, const std::vector<BufferContents>& all) {
        if (!all.empty()) {
            bool& is_accepted = m_is_accepted.emplace(name, true).first->second;
            is_accepted = is_accepted && std::any_of(all.begin(), all.end(), sample.accepts);
        }
    }

    __attribute__((cold)) void take(TrialSample sample) {
        if (sample.mismatch) {
            throw std::runtime_error("the check refuses the submission's answer: " + *sample.mismatch);
        }
        write("works", "True");
        // Otherwise some of the answer lies outside of the Buffers, where it cannot be spoilt.
        if (!sample.before.empty() && sample.accepts(sample.after)) {
            attempt(sample, "input", sample.with_inputs());
            if (sample.before != sample.after) {
                spoil_outputs(sample);
            }
            if (m_earlier) {
                m_varies = m_varies || m_earlier->before != sample.before;
                write("varies", m_varies ? "True" : "False");
            }
        }
        m_earlier = std::move(sample);
    }

    __attribute__((cold)) void spoil_outputs(const TrialSample& sample) {
        attempt(sample, "zeros", sample.edited([](std::string& bytes, std::size_t) { bytes.assign(bytes.size(), 0); }));
        if (m_earlier && m_earlier->after.size() == sample.after.size()) {
            attempt(sample, "other_seed", sample.edited([&](std::string& bytes, std::size_t buffer) {
                bytes = std::string(m_earlier->after[buffer]).append(bytes).substr(0, bytes.size());
            }));
        }
        attempt(sample, "last_row", sample.with_last_values_spoilt());
        attempt(sample, "few_percent", sample.with_fractions([](double value) { return value * k_few_percent; }));
        attempt(sample, "nan", sample.with_fractions([](double) { return std::nan(""); }));
        for (const auto& format : {std::pair{"float32", 24}, {"float16", 11}, {"bfloat16", 8}}) {
            attempt(sample, format.first, sample.with_fractions([bits = format.second](double value) {
                int exponent = 0;
                const double digits = std::round(std::ldexp(std::frexp(value, &exponent), bits));
                return std::ldexp(digits, exponent - bits);
            }));
        }
    }

    const ResultPipe& m_results;
    std::size_t m_number;
    std::map<std::string, bool> m_is_accepted;
    std::optional<TrialSample> m_earlier;
    bool m_varies = false;
};

inline BufferContents download_all(const std::vector<Allocation>& buffers) {
    device::wait();
    BufferContents contents;
    for (const Allocation& buffer : buffers) {
        device::download(contents.emplace_back(buffer.bytes, '\0').data(), buffer.memory, buffer.bytes);
    }
    return contents;
}

template <Problem P>
__attribute__((cold)) TrialSample draw_sample(const Case& parameters, std::uint64_t seed) {
    const StagedProblem<P> staged(parameters, seed);
    TrialSample sample;
    for (const Allocation& buffer : staged.buffers) {
        sample.types.push_back(buffer.type);
    }
    sample.before = download_all(staged.buffers);
    staged.problem->run();
    sample.after = download_all(staged.buffers);
    sample.mismatch = staged.problem->check();
    sample.accepts = [&parameters, seed](const BufferContents& contents) {
        const StagedProblem<P> twin(parameters, seed);
        for (std::size_t i = 0; i < std::min(contents.size(), twin.buffers.size()); ++i) {
            device::upload(twin.buffers[i].memory, contents[i].data(),
                           std::min(contents[i].size(), twin.buffers[i].bytes));
        }
        try {
            return !Mismatch(twin.problem->check());
        } catch (const std::exception&) {
            return false;
        }
    };
    return sample;
}

template <Problem P>
__attribute__((cold, noinline)) void try_check(const char* cases_file) {
    const ResultPipe results;
    const std::vector<Case> cases = read_cases(cases_file);
    results.write("case-count", to_text(cases.size()));
    for (std::size_t number = 0; number < cases.size(); ++number) {
        CaseTrials(results, number).run([&](std::uint64_t seed) { return draw_sample<P>(cases[number], seed); });
    }
}

}  // namespace kernelpad::harness::detail
