#include "common/trace/metadata.hpp"

#include "common/text/text.hpp"

namespace kernelpad::tracing {
namespace {

// Writes what ran where and how it was started, and whatever else a profiler recorded that no other group claims.
class LaunchVisitor final : public MetadataVisitor {
    using MetadataVisitor::visit;

    void visit(const HostOp& op) override { put(op.external_id); }
    void visit(const Launch& launch) override { put(launch.external_id, launch.correlation); }
    void visit(const Kernel& kernel) override {
        put(kernel.external_id, kernel.correlation, kernel.device, kernel.stream, kernel.grid, kernel.block);
    }
    void visit(const Copy& copy) override { put(copy.external_id, copy.correlation, copy.device, copy.stream); }
    void visit_any(const Event& event) override { put_members(event.other_args); }
};

class ShapesVisitor final : public MetadataVisitor {
    using MetadataVisitor::visit;

    void visit(const HostOp& op) override { put(op.input_dims, op.input_strides, op.input_types, op.concrete_inputs); }
};

class StacksVisitor final : public MetadataVisitor {
    using MetadataVisitor::visit;

    void visit(const HostOp& op) override { put_callers(op); }
    void visit(const Launch& launch) override { put_callers(launch); }

    void visit(const PythonCall& call) override {
        // Ids are given out in the order of the calls, so a link that does not lead to a smaller one would loop.
        const auto id = parse_number<std::int64_t>(call.id.text);
        const auto parent = parse_number<std::int64_t>(call.parent_id.text);
        put(call.id, call.module_id);
        put_member(call.parent_id.key, id && parent && *parent < *id ? call.parent_id.text : python().nearest_id());
    }

    void put_callers(const auto& call) {
        put_or(call.call_stack, python().call_stack());
        put_or(call.module_hierarchy, python().module_hierarchy());
        put_or(call.python_parent_id, python().nearest_id());
    }

    void put_or(const auto& recorded, JsonText derived) {
        put_member(recorded.key, is_empty_value(recorded.text) ? derived : recorded.text);
    }
};

class MemoryVisitor final : public MetadataVisitor {
    using MetadataVisitor::visit;

    void visit(const Copy& copy) override { put(copy.bytes, copy.bandwidth); }
    void visit(const Allocation& allocation) override {
        put(allocation.device_type, allocation.device, allocation.address, allocation.bytes, allocation.total_allocated,
            allocation.total_reserved);
    }
};

class ResourcesVisitor final : public MetadataVisitor {
    using MetadataVisitor::visit;

    void visit(const Kernel& kernel) override {
        put(kernel.registers, kernel.scalar_registers, kernel.shared_bytes, kernel.scratch_bytes);
        put(kernel.blocks_per_sm, kernel.warps_per_sm, kernel.estimated_occupancy);
        put(kernel.occupancy, kernel.theoretical_occupancy, kernel.compute_throughput, kernel.memory_throughput,
            kernel.advice);
    }
};

}  // namespace

void MetadataVisitor::write(const Event& event, PythonStack& python, std::string& args) {
    m_python = &python;
    m_args = &args;
    std::visit([this](const auto& detail) { visit(detail); }, event.detail);
    visit_any(event);
}

[[gnu::flatten]] void MetadataVisitor::put_member(std::string_view key, JsonText value) {
    if (!is_empty_value(value)) {
        m_args->append(",\"").append(key).append("\":").append(value);
    }
}

std::unique_ptr<MetadataVisitor> make_visitor(MetadataGroup group) {
    switch (group) {
    case MetadataGroup::launch:
        return std::make_unique<LaunchVisitor>();
    case MetadataGroup::shapes:
        return std::make_unique<ShapesVisitor>();
    case MetadataGroup::stacks:
        return std::make_unique<StacksVisitor>();
    case MetadataGroup::memory:
        return std::make_unique<MemoryVisitor>();
    case MetadataGroup::resources:
        break;
    }
    return std::make_unique<ResourcesVisitor>();
}

bool is_empty_value(JsonText value) {
    bool in_string = false;
    for (const char c : value) {
        if (c == '"') {
            in_string = !in_string;
        } else if (in_string || (c != '[' && c != ']' && c != '{' && c != '}' && c != ',')) {
            return value == "null";
        }
    }
    return true;
}

}  // namespace kernelpad::tracing
