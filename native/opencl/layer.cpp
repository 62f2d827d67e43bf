// An OpenCL layer: the loader sends each call here on its way to the vendor's driver.
#include <cstring>

#include "../common/portable_launches.h"
#include "api.h"

using namespace opencl;

namespace {

void *const *driver;
std::atomic<bool> has_launched, has_user_events;

template <typename Function, typename... Arguments>
auto call(Arguments... arguments) {
    return reinterpret_cast<typename Function::Pointer>(driver[Function::index])(arguments...);
}

// 0 if the driver does not answer.
template <typename Function, typename Value>
Value ask(Handle object, uint32_t what) {
    Value value{};
    call<Function>(object, what, sizeof value, &value, nullptr);
    return value;
}

struct Events {
    using Event = Handle;

    static bool has_ended(Event event) {
        return ask<GetEventInfo, Status>(event, EVENT_COMMAND_EXECUTION_STATUS) <= COMPLETE;
    }
    static void wait(Event event) { call<WaitForEvents>(1, &event); }
    static void release(Event event) { call<ReleaseEvent>(event); }

    static uint64_t nanoseconds(Event event) {
        auto start = ask<GetEventProfilingInfo, uint64_t>(event, PROFILING_COMMAND_START);
        auto end = ask<GetEventProfilingInfo, uint64_t>(event, PROFILING_COMMAND_END);
        return end && end >= start ? std::max<uint64_t>(end - start, 1) : 0;
    }
};
using Launches = PortableLaunches<Events>;

std::string name_of(Handle kernel) {
    size_t size = 0;
    call<GetKernelInfo>(kernel, KERNEL_FUNCTION_NAME, 0, nullptr, &size);
    std::string name(size, '\0');
    call<GetKernelInfo>(kernel, KERNEL_FUNCTION_NAME, size, name.data(), nullptr);
    return *name.c_str() ? name.c_str() : "unnamed_kernel";
}

// A kernel may depend on a user event that this very thread sets later.
bool can_wait_on_host(Handle queue) {
    Handle device = ask<GetCommandQueueInfo, Handle>(queue, QUEUE_DEVICE);
    return !has_user_events && ask<GetDeviceInfo, uint64_t>(device, DEVICE_TYPE) & DEVICE_TYPE_CPU;
}

template <typename Enqueue>
Status launch(Handle queue, Handle kernel, LaunchShape shape, Handle *wanted, Enqueue enqueue) {
    Handle event = nullptr;
    if (Status status = enqueue(&event)) return status;
    if (wanted) call<RetainEvent>(*wanted = event);
    Launches::get().add(PHASEPOINT_SOURCE, name_of(kernel), shape, event, can_wait_on_host(queue));
    has_launched = true;
    return SUCCESS;
}

Status enqueue_range(Handle queue, Handle kernel, uint32_t dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, uint32_t count,
                     const Handle *awaited, Handle *wanted) {
    return launch(queue, kernel, {dimensions, global, local}, wanted, [&](Handle *event) {
        return call<EnqueueNDRangeKernel>(queue, kernel, dimensions, offset, global, local, count,
                                          awaited, event);
    });
}

Status enqueue_task(Handle queue, Handle kernel, uint32_t count, const Handle *awaited,
                    Handle *wanted) {
    const size_t one = 1;
    return launch(queue, kernel, {1, &one, &one}, wanted, [&](Handle *event) {
        return call<EnqueueTask>(queue, kernel, count, awaited, event);
    });
}

Handle create_queue(Handle context, Handle device, uint64_t flags, Status *status) {
    return call<CreateCommandQueue>(context, device, flags | QUEUE_PROFILING_ENABLE, status);
}

Handle create_queue_with(Handle context, Handle device, const uint64_t *given, Status *status) {
    std::vector<uint64_t> properties{QUEUE_PROPERTIES, QUEUE_PROFILING_ENABLE};
    for (; given && given[0]; given += 2) {
        if (given[0] == QUEUE_PROPERTIES)
            properties[1] |= given[1];
        else
            properties.insert(properties.end(), given, given + 2);
    }
    properties.push_back(0);
    return call<CreateCommandQueueWithProperties>(context, device, properties.data(), status);
}

// Our events would keep the queue and its context alive.
Status release_queue(Handle queue) {
    if (has_launched) Launches::get().collect(0);
    return call<ReleaseCommandQueue>(queue);
}

Handle create_user_event(Handle context, Status *status) {
    has_user_events = true;
    return call<CreateUserEvent>(context, status);
}

void refuse_command_buffer() {
    phasepoint_fail("the program launches an OpenCL command buffer (for SYCL, a graph), whose "
                    "kernels cannot be recorded. Run it with plain launches.");
}

// An extension's functions do not pass through the loader.
void *find_extension(Handle platform, const char *name) {
    void *found = call<GetExtensionFunctionAddressForPlatform>(platform, name);
    bool hides_launches = found && strcmp(name, "clEnqueueCommandBufferKHR") == 0;
    return hides_launches ? reinterpret_cast<void *>(refuse_command_buffer) : found;
}

template <typename Function>
void replace(std::vector<void *> &table, typename Function::Pointer ours) {
    table[Function::index] = reinterpret_cast<void *>(ours);
}

}  // namespace

PHASEPOINT_EXPORT Status clGetLayerInfo(uint32_t what, size_t size, void *value, size_t *size_out) {
    if (what != LAYER_API_VERSION || (value && size < sizeof(uint32_t))) return INVALID_VALUE;
    if (value) *static_cast<uint32_t *>(value) = LAYER_API_VERSION_100;
    if (size_out) *size_out = sizeof(uint32_t);
    return SUCCESS;
}

PHASEPOINT_EXPORT Status clInitLayer(uint32_t entries, void *const *below, uint32_t *entries_out,
                                     void *const **table_out) {
    if (entries <= CreateCommandQueueWithProperties::index || !phasepoint_token())
        return INVALID_VALUE;
    driver = below;
    auto &table = *new std::vector<void *>(below, below + entries);
    replace<CreateCommandQueue>(table, create_queue);
    replace<CreateCommandQueueWithProperties>(table, create_queue_with);
    replace<ReleaseCommandQueue>(table, release_queue);
    replace<CreateUserEvent>(table, create_user_event);
    replace<EnqueueNDRangeKernel>(table, enqueue_range);
    replace<EnqueueTask>(table, enqueue_task);
    replace<GetExtensionFunctionAddressForPlatform>(table, find_extension);
    *entries_out = entries;
    *table_out = table.data();
    return SUCCESS;
}
