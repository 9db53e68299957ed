#pragma once

// Included by device_gpu.hpp, which defines KERNELPAD_GPU.

#include <algorithm>
#include <atomic>
#include <chrono>

namespace kernelpad::harness::device {

class Event {
public:
    Event() { check(KERNELPAD_GPU(EventCreate)(&m_handle), "create an event"); }
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;
    ~Event() { static_cast<void>(KERNELPAD_GPU(EventDestroy)(m_handle)); }

    void record() { check(KERNELPAD_GPU(EventRecord)(m_handle, nullptr), "record an event"); }
    void wait() const { check(KERNELPAD_GPU(EventSynchronize)(m_handle), "wait for an event"); }

    [[nodiscard]] double nanoseconds_since(const Event& earlier) const {
        float milliseconds = 0;
        check(KERNELPAD_GPU(EventElapsedTime)(&milliseconds, earlier.m_handle, m_handle), "read an event's time");
        return static_cast<double>(milliseconds) * 1e6;
    }

private:
    KERNELPAD_GPU(Event_t) m_handle {};
};

// The stopwatch has two methods of timing.
//
// On the device: the stream is held while the start, the kernel and the stop are queued, so no launch or wait of the
// host is in the time. An event orders only its own stream, so this suits only a kernel that keeps to it.
//
// On the host: the start is stamped before the kernel may launch, and the stop after the whole device is idle.
class Stopwatch {
public:
    Stopwatch() = default;
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    // A kernel that threw has left the stream held.
    ~Stopwatch() { hold_state().is_released = true; }

    // Takes the device's time if it differs from the host's by no more than launching and waiting account for.
    template <typename TimedRun>
    void choose_method(const TimedRun& timed_run) {
        const auto quickest = [](const auto& take) { return std::min({take(), take(), take(), take(), take()}); };
        const double idle = quickest([this] { return start(), stop(); });
        const double first = timed_run();
        if (first > k_longest_worth_holding) {
            return;
        }
        const double on_host = quickest(timed_run);
        m_is_on_device = true;
        double launch = k_longest_launch;
        const double on_device = quickest([&] {
            const double time = timed_run();
            launch = std::min(launch, m_launch);
            return m_was_fair ? time : k_longest_worth_holding;
        });
        m_is_on_device = m_is_on_device && on_device < k_longest_worth_holding &&
                         (1 - k_noise) * on_host - on_device <= idle + launch + k_launch_latency;
    }

    void use_host() { m_is_on_device = false; }
    [[nodiscard]] const char* method() const { return m_is_on_device ? "device" : "host"; }
    // Whether the last time holds all of the kernel's work.
    [[nodiscard]] bool was_fair() const { return m_was_fair; }

    void start() {
        check(KERNELPAD_GPU(DeviceSynchronize)(), "prepare the input");
        hold_state().is_released = !m_is_on_device;
        if (m_is_on_device && KERNELPAD_GPU(StreamAddCallback)(nullptr, hold, nullptr, 0) != KERNELPAD_GPU(Success)) {
            static_cast<void>(KERNELPAD_GPU(GetLastError)());
            m_is_on_device = false;
        }
        m_start.record();
        if (!m_is_on_device) {
            m_start.wait();
        }
        m_began = Clock::now();
    }

    [[nodiscard]] double stop() {
        m_launch = since(m_began);
        check(KERNELPAD_GPU(GetLastError)(), "launch the kernel");
        if (m_is_on_device) {
            m_stop.record();
            hold_state().is_released = true;
        }
        check(KERNELPAD_GPU(DeviceSynchronize)(), "finish the kernel");
        const Clock::time_point idle = Clock::now();
        if (!m_is_on_device) {
            m_stop.record();
        }
        m_stop.wait();
        const double time = m_stop.nanoseconds_since(m_start);
        // A long launch is work on the host, or a wait for the stream that we hold. A late end is another stream's
        // work.
        m_was_fair =
            !m_is_on_device || (m_launch < k_longest_launch &&
                                Nanoseconds(idle - hold_state().released_at.load()).count() < time + k_longest_wake);
        return time;
    }

private:
    using Clock = std::chrono::steady_clock;
    using Nanoseconds = std::chrono::duration<double, std::nano>;

    static constexpr double k_noise = 0.05;
    // The limits below are in nanoseconds.
    static constexpr double k_longest_launch = 50e3;
    static constexpr double k_launch_latency = 10e3;
    static constexpr double k_longest_wake = 100e3;
    // For a longer kernel the host's method is as good.
    static constexpr double k_longest_worth_holding = 5e6;
    static constexpr double k_longest_hold = 20e6;

    struct HoldState {
        std::atomic<bool> is_released{true};
        std::atomic<Clock::time_point> released_at{};
    };

    static HoldState& hold_state() {
        static HoldState shared;
        return shared;
    }

    static double since(Clock::time_point start) { return Nanoseconds(Clock::now() - start).count(); }

    // The runtime calls this on a thread of its own, and the stream waits until it returns. It gives up after a while,
    // since a kernel that waits for the device would otherwise never return.
    static void hold(KERNELPAD_GPU(Stream_t) /*stream*/, KERNELPAD_GPU(Error_t) /*status*/, void* /*data*/) {
        for (const Clock::time_point began = Clock::now();
             !hold_state().is_released && since(began) < k_longest_hold;) {
        }
        hold_state().released_at = Clock::now();
    }

    Event m_start;
    Event m_stop;
    Clock::time_point m_began;
    double m_launch = 0;
    bool m_is_on_device = false;
    bool m_was_fair = true;
};

}  // namespace kernelpad::harness::device
