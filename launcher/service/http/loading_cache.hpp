#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <list>
#include <map>
#include <memory>

#include "common/async/async.hpp"

namespace kernelpad::service {

struct CacheLimits {
    std::size_t entries = 0;
    std::uint64_t bytes = 0;
    // A failure is remembered too, so that asking again and again for what is not there costs little.
    Millis failure_life{};
};

// Keeps the most recently used values until they expire. Callers that miss the same key at the same time share one
// load.
template <typename Key, typename Value>
class LoadingCache {
public:
    struct Loaded {
        std::shared_ptr<Value> value;
        std::uint64_t bytes = 0;
        Millis life{};
    };
    using Load = std::function<Async<Loaded>()>;

    explicit LoadingCache(CacheLimits limits) : m_limits(limits) {}

    // Throws what the load threw.
    Async<std::shared_ptr<Value>> get(Key key, const Load& load) {
        std::shared_ptr<Entry> entry = find_fresh(key);
        if (!entry) {
            entry = std::make_shared<Entry>(key);
            m_places[key] = m_by_use.insert(m_by_use.begin(), entry);
            co_await fill(*entry, load);
        }
        while (entry->is_loading()) {
            co_await entry->filled.wait();
        }
        if (entry->error) {
            std::rethrow_exception(entry->error);
        }
        co_return entry->loaded.value;
    }

    void forget(const Key& key) {
        if (const auto place = m_places.find(key); place != m_places.end()) {
            Entry& entry = **place->second;
            entry.is_kept = false;
            m_bytes -= entry.loaded.bytes;
            m_by_use.erase(m_places.extract(place).mapped());
        }
    }

private:
    struct Entry {
        explicit Entry(Key its_key) : key(std::move(its_key)) {}
        [[nodiscard]] bool is_loading() const { return expiry == k_never; }

        Key key;
        Loaded loaded;
        std::exception_ptr error;
        SteadyTime expiry = k_never;
        bool is_kept = true;
        Wakeup filled;
    };
    using Entries = std::list<std::shared_ptr<Entry>>;

    std::shared_ptr<Entry> find_fresh(const Key& key) {
        const auto place = m_places.find(key);
        if (place == m_places.end() || (*place->second)->expiry <= steady_now()) {
            forget(key);
            return nullptr;
        }
        m_by_use.splice(m_by_use.begin(), m_by_use, place->second);
        return m_by_use.front();
    }

    Async<> fill(Entry& entry, const Load& load) {
        try {
            entry.loaded = co_await load();
        } catch (const std::exception&) {
            entry.error = std::current_exception();
        }
        const SteadyTime now = steady_now();
        entry.expiry = now + (entry.error ? m_limits.failure_life : entry.loaded.life);
        entry.filled.notify();

        m_bytes += entry.is_kept ? entry.loaded.bytes : 0;
        while (!m_by_use.empty() &&
               (m_by_use.size() > m_limits.entries || m_bytes > m_limits.bytes || m_by_use.back()->expiry <= now)) {
            forget(m_by_use.back()->key);
        }
    }

    CacheLimits m_limits;
    // The most recently used entry comes first.
    Entries m_by_use;
    std::map<Key, typename Entries::iterator> m_places;
    std::uint64_t m_bytes = 0;
};

}  // namespace kernelpad::service
