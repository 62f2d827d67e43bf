// A counter in device memory for each basic block that one context has run.
#pragma once
#include <nvbit.h>

#include <functional>
#include <set>
#include <string_view>

#include "../common/gpu_trace.h"

inline void check(CUresult result, const char *action, const char *kernel) {
    if (result == CUDA_SUCCESS) return;
    const char *reason = "unknown error";
    cuGetErrorName(result, &reason);
    phasepoint_fail("%s %s gave %s (NVBit %s)", action, kernel, reason, NVBIT_VERSION);
}

// While any stream is being captured, CUDA otherwise forbids allocating and waiting.
class RelaxedCapture {
public:
    RelaxedCapture() { cuThreadExchangeStreamCaptureMode(&mode_); }
    ~RelaxedCapture() { cuThreadExchangeStreamCaptureMode(&mode_); }

private:
    CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

class BlockCounters {
public:
    static constexpr size_t MOST_BLOCKS = 1 << 22;

    struct Range {
        size_t first = MOST_BLOCKS, end = 0;
    };

    BlockCounters(CUcontext context, GpuTrace &trace) : context_(context), trace_(trace) {
        CUdevice device = 0;
        int major = 0;
        cuCtxGetDevice(&device);
        cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
        if (major && major < 7) phasepoint_fail("profiling needs a Volta GPU or a later one");
        RelaxedCapture relaxed;
        check(cuMemAlloc_v2(&counters_, MOST_BLOCKS * sizeof(uint64_t)), "allocating", "counters");
    }

    // Returns the counters that a launch of the kernel can change.
    Range instrument(CUfunction kernel) {
        auto [found, is_new] = kernels_.try_emplace(key_of(kernel));
        Range &all = found->second;
        if (is_new) {
            std::vector<CUfunction> functions = nvbit_get_related_functions(context_, kernel);
            functions.push_back(kernel);
            for (CUfunction function : functions) {
                Range own = instrument_function(function);
                all = {std::min(all.first, own.first), std::max(all.end, own.end)};
            }
        }
        nvbit_enable_instrumented(context_, kernel, true);
        return all;
    }

    Range everything() const { return {0, blocks_.size()}; }

    // Left until a launch, because only then is there a stream that is not being captured.
    void prepare(CUstream stream) {
        if (zeroed_) return;
        zeroed_ = true;
        zero({0, MOST_BLOCKS}, stream);
    }

    // Waits for the launch, and leaves its counters at zero.
    std::vector<GpuTrace::Instruction> take(Range range, CUstream stream, const char *kernel) {
        RelaxedCapture relaxed;
        std::vector<GpuTrace::Instruction> instructions;
        if (range.end <= range.first) return instructions;
        std::vector<uint64_t> executions(range.end - range.first);
        check(cuStreamSynchronize(stream), "waiting for kernel", kernel);
        check(cuMemcpyDtoHAsync_v2(executions.data(), address(range.first),
                                   executions.size() * sizeof(uint64_t), stream),
              "reading the counters of", kernel);
        zero(range, stream);
        for (size_t index = 0; index < executions.size(); index++) {
            const Block &block = blocks_[range.first + index];
            for (uint32_t step = 0; executions[index] && step < block.instructions; step++)
                instructions.push_back({block.function,
                                        block.offset + step * GpuTrace::INSTRUCTION_BYTES,
                                        executions[index]});
        }
        return instructions;
    }

private:
    struct Block {
        uint32_t function, offset, instructions;
    };
    // One function has two handles, a CUkernel and a CUfunction, and handles are reused.
    using Key = std::pair<uint64_t, std::string>;

    Key key_of(CUfunction function) const {
        return {nvbit_get_func_addr(context_, function),
                nvbit_get_func_name(context_, function, true)};
    }

    CUdeviceptr address(size_t block) const { return counters_ + block * sizeof(uint64_t); }

    void zero(Range range, CUstream stream) {
        RelaxedCapture relaxed;
        size_t bytes = (range.end - range.first) * sizeof(uint64_t);
        check(cuMemsetD8Async(address(range.first), 0, bytes, stream), "clearing", "counters");
        check(cuStreamSynchronize(stream), "clearing", "counters");
    }

    // After these a warp may be gone, or its divergent parts may have joined.
    static bool changes_warps(Instr *instruction) {
        static const auto &opcodes =
            *new std::set<std::string_view>{"BAR", "BSYNC", "CALL", "EXIT", "RET", "WARPSYNC"};
        return opcodes.count(instruction->getOpcodeShort());
    }

    // NVBit does not name cubins, and kernels that are made at run time often share a name.
    static std::string module_of(const std::vector<Instr *> &instructions) {
        std::string opcodes;
        for (Instr *instruction : instructions) opcodes += instruction->getOpcode();
        char name[32];
        snprintf(name, sizeof name, "sass-%08x", unsigned(std::hash<std::string>()(opcodes)));
        return name;
    }

    Range instrument_function(CUfunction function) {
        auto [found, is_new] = functions_.try_emplace(key_of(function));
        if (!is_new) return found->second;
        const std::vector<Instr *> &instructions = nvbit_get_instrs(context_, function);
        const CFG_t &flow = nvbit_get_CFG(context_, function);
        std::set<uint32_t> starts;
        for (const basic_block_t *block : flow.bbs)
            if (!block->instrs.empty()) starts.insert(block->instrs.front()->getOffset());

        uint32_t number = trace_.add_function(module_of(instructions), found->first.second);
        size_t first = blocks_.size();
        Instr *previous = nullptr;
        for (Instr *instruction : instructions) {
            uint32_t offset = instruction->getOffset();
            // In a degenerate graph an indirect branch may land on any instruction.
            if (!previous || flow.is_degenerate || starts.count(offset) || changes_warps(previous) ||
                offset != previous->getOffset() + GpuTrace::INSTRUCTION_BYTES) {
                if (blocks_.size() == MOST_BLOCKS)
                    phasepoint_fail("the kernels have more than %zu basic blocks", MOST_BLOCKS);
                nvbit_insert_call(instruction, "phasepoint_count", IPOINT_BEFORE);
                nvbit_add_call_arg_const_val64(instruction, address(blocks_.size()));
                blocks_.push_back({number, offset, 0});
            }
            blocks_.back().instructions++;
            previous = instruction;
        }
        return found->second = {first, blocks_.size()};
    }

    const CUcontext context_;
    GpuTrace &trace_;
    CUdeviceptr counters_ = 0;
    bool zeroed_ = false;
    std::vector<Block> blocks_;
    std::map<Key, Range> functions_, kernels_;
};
