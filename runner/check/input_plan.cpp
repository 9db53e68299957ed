#include "runner/check/input_plan.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "common/text/ascii.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// A generator that adds its seed to floats loses their differences to a large one.
constexpr std::int64_t k_largest_fresh_seed = 99'999;
// Each mixed case is the best of this many draws.
constexpr int k_draws = 12;
constexpr std::size_t k_every_nth_is_resized = 4;
// A parameter that stays below this is more likely a flag or a choice than a size.
constexpr std::int64_t k_least_size = 8;

template <typename Number>
Number between(Number low, Number high, std::mt19937_64& random) {
    return std::uniform_int_distribution<Number>(low, high)(random);
}

template <typename T>
const T& any_of_these(const std::vector<T>& items, std::mt19937_64& random) {
    return items[between<std::size_t>(0, items.size() - 1, random)];
}

// It prefers a case with pairs of values that no earlier one had, since most shortcuts depend on two parameters.
class CaseMixer {
public:
    CaseMixer(const std::vector<Case>& cases, std::mt19937_64& random) : m_random(random) {
        for (const Case& parameters : cases) {
            for (const json::key_value_pair& parameter : parameters) {
                if (std::ranges::count(m_parameters, std::string_view(parameter.key()), &Parameter::key) == 0) {
                    m_parameters.push_back({parameter.key()});
                }
            }
        }
        for (const Case& parameters : cases) {
            Choices& choices = m_own.emplace_back();
            for (Parameter& parameter : m_parameters) {
                choices.push_back(parameter.add(parameters.if_contains(parameter.key)));
            }
            note(choices);
        }
        for (Parameter& parameter : m_parameters) {
            parameter.find_sizes();
        }
    }

    // Returns nothing if the draws gave only the task's own cases.
    std::optional<Case> next() {
        const bool prefers_resized = ++m_count % k_every_nth_is_resized == 0;
        std::optional<Case> first = prefers_resized ? resized() : mixed();
        return first ? first : prefers_resized ? mixed() : resized();
    }

private:
    // A case has an index into each parameter's values.
    using Choices = std::vector<std::size_t>;

    struct Parameter {
        std::string key;
        // A case may also lack the parameter.
        std::vector<std::optional<json::value>> values;
        // These are its whole numbers in order, if they look like sizes.
        std::vector<std::int64_t> sizes;

        std::size_t add(const json::value* given) {
            // A fresh seed replaces every seed, so all count as one value.
            const auto value = given == nullptr ? std::nullopt : std::optional(key == "seed" ? json::value(0) : *given);
            if (std::ranges::count(values, value) == 0) {
                values.push_back(value);
            }
            return static_cast<std::size_t>(std::ranges::find(values, value) - values.begin());
        }

        void find_sizes() {
            for (const std::optional<json::value>& value : values) {
                if (value && value->is_int64() && value->get_int64() > 0) {
                    sizes.push_back(value->get_int64());
                }
            }
            std::ranges::sort(sizes);
            // What is the same in every case may be a promise of the task.
            if (sizes.size() < 2 || sizes.back() < k_least_size) {
                sizes.clear();
            }
        }
    };

    // Half of the values come from one case, so that parameters which belong together often stay so.
    Choices draw() {
        Choices choices = any_of_these(m_own, m_random);
        for (std::size_t i = 0; i < choices.size(); ++i) {
            if (between(0, 1, m_random) == 1) {
                choices[i] = between<std::size_t>(0, m_parameters[i].values.size() - 1, m_random);
            }
        }
        return choices;
    }

    [[nodiscard]] static std::vector<Choices> features_of(const Choices& choices) {
        std::vector<Choices> features;
        for (std::size_t i = 0; i < choices.size(); ++i) {
            for (std::size_t j = 0; j < i; ++j) {
                features.push_back({i, choices[i], j, choices[j]});
            }
        }
        return features;
    }

    void note(const Choices& choices) {
        m_seen_cases.insert(choices);
        std::ranges::move(features_of(choices), std::inserter(m_seen_pairs, m_seen_pairs.end()));
    }

    [[nodiscard]] std::ptrdiff_t novelty_of(const Choices& choices) const {
        const auto is_new = [&](const Choices& pair) { return !m_seen_pairs.contains(pair); };
        return std::ranges::count_if(features_of(choices), is_new) + (m_seen_cases.contains(choices) ? 0 : 1);
    }

    std::optional<Case> mixed() {
        std::optional<Choices> best;
        std::ptrdiff_t best_novelty = -1;
        for (int count = 0; count < k_draws; ++count) {
            Choices choices = draw();
            const std::ptrdiff_t novelty = std::ranges::count(m_own, choices) == 0 ? novelty_of(choices) : -1;
            if (novelty > best_novelty) {
                best_novelty = novelty;
                best = std::move(choices);
            }
        }
        if (!best) {
            return std::nullopt;
        }
        note(*best);
        return case_of(*best);
    }

    // The new size lies just beside one of the task's, or anywhere between two of them.
    std::optional<Case> resized() {
        for (int count = 0; count < k_draws; ++count) {
            const Parameter& parameter = any_of_these(m_parameters, m_random);
            const std::vector<std::int64_t>& sizes = parameter.sizes;
            const std::size_t gap = sizes.empty() ? 0 : between<std::size_t>(1, sizes.size() - 1, m_random);
            if (gap > 0 && sizes[gap] - sizes[gap - 1] > 1) {
                const std::int64_t low = sizes[gap - 1] + 1;
                const std::int64_t high = sizes[gap] - 1;
                Case parameters = case_of(draw());
                parameters[parameter.key] =
                    any_of_these(std::vector{low, high, between(low, high, m_random)}, m_random);
                return parameters;
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] Case case_of(const Choices& choices) const {
        Case parameters;
        for (std::size_t i = 0; i < choices.size(); ++i) {
            if (const std::optional<json::value>& value = m_parameters[i].values[choices[i]]) {
                parameters[m_parameters[i].key] = *value;
            }
        }
        return parameters;
    }

    std::mt19937_64& m_random;
    std::vector<Parameter> m_parameters;
    std::vector<Choices> m_own;
    std::set<Choices> m_seen_cases;
    std::set<Choices> m_seen_pairs;
    std::size_t m_count = 0;
};

std::string yaml_key(std::string_view key) {
    constexpr std::array<std::string_view, 7> special{"yes", "no", "on", "off", "true", "false", "null"};
    const bool is_plain =
        is_alphanumeric(key, "_") && !is_ascii_digit(key.front()) && std::ranges::count(special, to_lower(key)) == 0;
    return is_plain ? std::string(key) : write_json(json::string(key));
}

// YAML 1.1 takes a number with an exponent and no point for text.
std::string yaml_float(double number) {
    std::string text = python_str(number);
    if (!std::isfinite(number)) {
        return text.insert(text.starts_with('-') ? 1 : 0, ".");
    }
    return contains(text, ".") ? text : replace_all(text, "e", ".0e");
}

std::string yaml_flow(const json::value& value) {
    std::vector<std::string> items;
    if (const json::array* list = value.if_array()) {
        std::ranges::transform(*list, std::back_inserter(items), yaml_flow);
        return fmt::format("[{}]", fmt::join(items, ", "));
    }
    if (const json::object* map = value.if_object()) {
        for (const auto& [key, item] : *map) {
            items.push_back(yaml_key(key) + ": " + yaml_flow(item));
        }
        return fmt::format("{{{}}}", fmt::join(items, ", "));
    }
    return value.is_double() ? yaml_float(value.get_double()) : write_json(value);
}

}  // namespace

Case without_seed(Case parameters) {
    parameters.stable_erase("seed");
    return parameters;
}

std::vector<Case> distinct_cases(const Config& config) {
    std::vector<Case> cases;
    std::set<std::string> seen;
    for (const auto* some : {&config.tests, &config.benchmarks}) {
        std::ranges::copy_if(*some, std::back_inserter(cases), [&](const Case& parameters) {
            return seen.insert(case_key(case_line(without_seed(parameters)))).second;
        });
    }
    return cases;
}

std::vector<PlannedInput> plan_inputs(std::vector<Case> cases, std::size_t count, std::optional<std::int64_t> job_seed,
                                      std::mt19937_64& random) {
    CaseMixer mixer(cases, random);
    std::vector<PlannedInput> mixed;
    for (std::size_t number = 0; number < count / 2; ++number) {
        if (std::optional<Case> parameters = mixer.next(); parameters && !parameters->empty()) {
            mixed.push_back({*std::move(parameters), job_seed, true});
        }
    }
    std::ranges::shuffle(cases, random);
    std::vector<PlannedInput> inputs;
    inputs.reserve(count);
    for (std::size_t number = 0; number < count - mixed.size(); ++number) {
        inputs.push_back({cases[number % cases.size()], job_seed});
    }
    std::ranges::move(mixed, std::back_inserter(inputs));

    std::set<std::int64_t> used;
    for (PlannedInput& input : inputs) {
        std::int64_t seed = 0;
        do {
            seed = between<std::int64_t>(1, k_largest_fresh_seed, random);
        } while (!used.insert(seed).second);
        // A generator that takes no seed can be varied only through the job's.
        if (input.parameters.contains("seed")) {
            input.parameters["seed"] = seed;
        } else {
            input.job_seed = seed;
        }
    }
    return inputs;
}

std::string replay_line(const Case& parameters) {
    return "- " + yaml_flow(parameters);
}

}  // namespace kernelpad
