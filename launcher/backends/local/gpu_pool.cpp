#include "launcher/backends/local/gpu_pool.hpp"

#include <fmt/format.h>

#include "common/job/config.hpp"
#include "common/json/fields.hpp"
#include "common/text/text.hpp"

namespace kernelpad {
namespace {

// HIP's own variables choose among the devices that ROCR_VISIBLE_DEVICES leaves, so one that is set has the last word.
std::string variable_that_chooses(bool is_rocm, const Environment& environment) {
    if (is_rocm && environment.contains("HIP_VISIBLE_DEVICES")) {
        return "HIP_VISIBLE_DEVICES";
    }
    return is_rocm && !environment.contains("CUDA_VISIBLE_DEVICES") ? "ROCR_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
}

}  // namespace

GpuPool::Lease::Lease(GpuPool& pool, Semaphore::Permit permit, std::vector<std::string> devices)
    : m_pool(pool), m_permit(std::move(permit)), m_devices(std::move(devices)) {
    for (const std::string& device : m_devices) {
        ++m_pool.m_jobs.at(device);
    }
}

GpuPool::Lease::~Lease() {
    for (const std::string& device : m_devices) {
        --m_pool.m_jobs[device];
        const auto place = std::ranges::find(m_pool.m_by_return, device);
        std::rotate(place, place + 1, m_pool.m_by_return.end());
    }
}

void GpuPool::Lease::apply_to(Environment& environment) const {
    environment[m_pool.m_variable] = fmt::to_string(fmt::join(m_devices, ","));
}

std::unique_ptr<GpuPool> GpuPool::of_machine(const json::value& description, const Environment& environment,
                                             std::size_t jobs_at_once) {
    const Fields system = Fields(description, "the runner's description").object("system");
    const auto count = system.get_or<std::uint64_t>("device_count", 0);
    std::string variable = variable_that_chooses(system.text("runtime") == name_of(Runtime::rocm), environment);
    const auto chosen = environment.find(variable);
    std::vector<std::string> devices;
    if (chosen == environment.end()) {
        for (std::size_t index = 0; index < count; ++index) {
            devices.push_back(std::to_string(index));
        }
    } else {
        // The runtimes stop at the first entry that names no device.
        for (const std::string_view entry : split(chosen->second, ',')) {
            if (devices.size() < count && std::ranges::count(devices, trim(entry)) == 0) {
                devices.emplace_back(trim(entry));
            }
        }
    }
    if (devices.size() <= 1) {
        return nullptr;
    }
    const std::size_t places = std::max<std::size_t>(jobs_at_once / devices.size(), 1);
    return std::make_unique<GpuPool>(std::move(variable), std::move(devices), places);
}

GpuPool::GpuPool(std::string variable, std::vector<std::string> devices, std::size_t places)
    : m_variable(std::move(variable)),
      m_devices(std::move(devices)),
      m_places(places),
      m_by_return(m_devices),
      m_free(m_devices.size() * places) {
    for (const std::string& device : m_devices) {
        m_jobs.emplace(device, 0);
    }
}

std::vector<std::string> GpuPool::longest_idle() const {
    const std::string device = std::ranges::min(m_by_return, {}, [this](const auto& each) { return m_jobs.at(each); });
    return m_jobs.at(device) < m_places ? std::vector{device} : std::vector<std::string>();
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine owns its arguments
Async<std::unique_ptr<GpuPool::Lease>> GpuPool::lease(std::size_t count, std::vector<std::string> preferred) {
    Semaphore::Permit permit = co_await m_free.acquire(count);
    std::vector<std::string> devices = m_devices;
    std::ranges::sort(devices, {}, [&](const std::string& device) {
        const bool is_preferred = std::ranges::count(preferred, device) > 0 && m_jobs.at(device) < m_places;
        return std::tuple(!is_preferred, count > 1 ? 0 : m_jobs.at(device), std::ranges::find(m_devices, device));
    });
    devices.resize(std::min(count, devices.size()));
    co_return std::make_unique<Lease>(*this, std::move(permit), std::move(devices));
}

}  // namespace kernelpad
