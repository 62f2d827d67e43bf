// The counts trace of a GPU profiler, which knows how often each machine instruction ran.
#pragma once
#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "../markers/markers.h"
#include "counts.h"

class GpuTrace {
public:
    static constexpr uint32_t INSTRUCTION_BYTES = 16;  // since Volta

    struct Instruction {
        uint32_t function;  // from add_function
        uint32_t offset;
        uint64_t executions;
    };

    GpuTrace() {
        counts_begin(&writer_, [](const char *bytes, counts_u32 size) {
            phasepoint_append(".gpu", bytes, size);
        });
        counts_process(&writer_, phasepoint_token());
    }

    uint32_t add_function(const std::string &module, const std::string &name) {
        uint32_t module_name = counts_name(&writer_, module.data(), module.size());
        functions_.push_back({module_name, counts_name(&writer_, name.data(), name.size())});
        return functions_.size() - 1;
    }

    // Neighbours that ran equally often go out as one block. Aggregation then splits the blocks of
    // all launches at each other's ends.
    void write_slice(uint64_t slice, std::vector<Instruction> &instructions) {
        std::sort(instructions.begin(), instructions.end(), [](auto &a, auto &b) {
            return std::tie(a.function, a.offset) < std::tie(b.function, b.offset);
        });
        std::vector<CountsEntry> entries;
        for (size_t first = 0, end; first < instructions.size(); first = end) {
            const Instruction &head = instructions[first];
            for (end = first + 1; end < instructions.size(); end++) {
                const Instruction &next = instructions[end];
                if (next.function != head.function || next.executions != head.executions ||
                    next.offset != head.offset + (end - first) * INSTRUCTION_BYTES)
                    break;
            }
            entries.push_back({block(head.function, head.offset, end - first), head.executions});
        }
        counts_slice(&writer_, slice, entries.data(), entries.size());
    }

    void end() { counts_end(&writer_); }

private:
    uint32_t block(uint32_t function, uint32_t offset, uint32_t length) {
        auto [found, is_new] = blocks_.try_emplace({function, offset, length});
        if (is_new) {
            auto [module, name] = functions_[function];
            CountsBlock shape{module, name, offset, length * INSTRUCTION_BYTES, length, 0, 0};
            found->second = counts_block(&writer_, &shape);
        }
        return found->second;
    }

    CountsWriter writer_;
    std::vector<std::pair<uint32_t, uint32_t>> functions_;
    std::map<std::tuple<uint32_t, uint32_t, uint32_t>, uint32_t> blocks_;
};
