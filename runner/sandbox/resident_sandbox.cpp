#include "runner/sandbox/resident_sandbox.hpp"

#include <algorithm>

#include <poll.h>
#include <sys/stat.h>

#include "common/text/text.hpp"

namespace kernelpad {
namespace {

std::atomic<bool> g_gate_has_failed = false;

}  // namespace

DeviceGate::DeviceGate() {
    fs::create_directory(path());
    // The folder is mounted read-only, so its mount points are made here.
    for (const std::string& device : gpu_device_nodes()) {
        write_file(path() / name_for(device), "");
    }
    fs::permissions(path(), fs::perms::none);
}

std::string DeviceGate::name_for(const fs::path& device) {
    return replace_all(device.lexically_relative("/dev").native(), "/", "-");
}

void DeviceGate::set_open(bool is_open) const noexcept {
    chmod(path().c_str(), is_open ? 0755 : 0);
}

void DeviceGate::note_failure() {
    g_gate_has_failed = true;
}

bool DeviceGate::has_failed() {
    return g_gate_has_failed;
}

std::unique_ptr<DeviceLease> lease_for(JobDevice& device, const ConfinedCommand& command) {
    // A thread that holds the lease for another job would wait for ever for a command that was paused.
    const bool needs_lease = !device.is_held() && (command.uses_gpus || DeviceLease::is_held_by_this_thread());
    return needs_lease ? std::make_unique<DeviceLease>(device, DeviceUse::untimed) : nullptr;
}

ResidentSandbox::ResidentSandbox(JobDevice& device, Isolation isolation, bool uses_gpus)
    : m_device(device), m_isolation(isolation), m_has_devices(uses_gpus && !gpu_device_nodes().empty()) {
    if (m_has_devices && isolation == Isolation::bubblewrap) {
        m_gate.emplace();
    }
}

void ResidentSandbox::attach(ConfinedCommand& command) {
    command.resident = this;
    command.gate = m_gate ? &*m_gate : nullptr;
}

void ResidentSandbox::note_start(pid_t root, Cpus cpus, std::unique_ptr<BackgroundWork> imports) {
    const std::scoped_lock lock(m_mutex);
    m_root = root;
    m_cpus = std::move(cpus);
    m_imports = std::move(imports);
}

void ResidentSandbox::note_end_of_imports() {
    const std::scoped_lock lock(m_mutex);
    m_imports.reset();
}

bool ResidentSandbox::wait_for_imports(int descriptor, std::chrono::seconds limit) {
    const std::unique_ptr<DeviceLease> lease = lease_for(m_device, {});
    const auto deadline = m_device.now() + limit;
    pollfd answer{descriptor, POLLIN, 0};
    while (answer.revents == 0 && m_device.now() < deadline) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - m_device.now());
        poll(&answer, 1, std::max(0, static_cast<int>(left.count())));
    }
    note_end_of_imports();
    return answer.revents != 0;
}

bool ResidentSandbox::can_serve(const ConfinedCommand& command) const {
    return !command.uses_gpus || !m_gate || !DeviceGate::has_failed();
}

bool ResidentSandbox::must_give_up_devices(const ConfinedCommand& command) const {
    return m_has_devices && !command.uses_gpus && m_isolation == Isolation::landlock;
}

ResidentSandbox::Service ResidentSandbox::serve(const ConfinedCommand& command) {
    Service service{.lease = lease_for(m_device, command)};
    if (!m_device.is_held()) {
        service.background = std::make_unique<BackgroundWork>(m_device, command.stop);
    }
    const std::scoped_lock lock(m_mutex);
    if (Cpus cpus = m_device.cpus(); cpus != m_cpus) {
        m_cpus = std::move(cpus);
        confine_to_cpus(m_root, m_isolation, m_cpus);
    }
    if (service.background) {
        service.background->watch(m_root, m_isolation, m_cpus);
    }
    if (m_gate && command.uses_gpus) {
        m_gate->set_open(true);
        service.open_gate = {&*m_gate, [](const DeviceGate* gate) { gate->set_open(false); }};
    }
    return service;
}

}  // namespace kernelpad
