// The file of samples: when each thread was where, as an offset in a module's file.
#pragma once
#include <array>
#include <map>

#include "../common/modules.h"
#include "../common/ranks.h"
#include "system.h"

enum class Means : uint32_t { COUNTERS, CLOCK, PTRACE, NONE };

// A process's code, by the end of each mapping.
class CodeMap {
public:
    struct Piece {
        uint64_t start, file_offset;
        uint32_t module;
    };

    void add(uint64_t end, Piece piece) {
        auto covered = pieces_.upper_bound(piece.start);
        if (covered != pieces_.end() && covered->second.start < piece.start)
            pieces_[piece.start] = covered->second;
        pieces_.erase(pieces_.upper_bound(piece.start), pieces_.upper_bound(end));
        pieces_[end] = piece;
    }

    const Piece *find(uint64_t address) const {
        auto found = pieces_.upper_bound(address);
        return found != pieces_.end() && found->second.start <= address ? &found->second : nullptr;
    }

private:
    std::map<uint64_t, Piece> pieces_;
};

class Samples {
public:
    std::map<pid_t, CodeMap> code;

    explicit Samples(Means means) {
        file_.put("PPSAMPLE", 8);
        file_.put(std::array<int32_t, 3>{1, int32_t(launched_rank()), int32_t(means)});
        module("");
    }

    // Code that has no file is module 0.
    uint32_t module(const std::string &mapped) {
        std::string path = mapped.rfind("//anon", 0) == 0 ? "" : mapped;
        auto [found, is_new] = numbers_.try_emplace(path, numbers_.size());
        ModuleKind kind = path == "[vdso]" ? MODULE_SYSTEM : module_kind(file_name(path).c_str());
        if (is_new) modules_.put_name(std::to_string(kind) + path);
        return found->second;
    }

    void add(uint64_t ns, pid_t process, pid_t thread, uint64_t address, uint32_t weight) {
        // A long run is thinned out, so that the file grows with the logarithm of its length.
        uint32_t thinning = std::min(kept_ >> 21, 10UL);
        if (seen_++ % (1 << thinning)) return;
        const CodeMap::Piece *piece = code[process].find(address);
        uint32_t module = piece ? piece->module : 0;
        uint64_t offset = module ? address - piece->start + piece->file_offset : 0;
        file_.put(Record{ns, offset, uint64_t(weight) << thinning, module, thread});
        kept_++;
    }

    void finish() { modules_.flush(), file_.flush(); }

private:
    struct Record {
        uint64_t ns, file_offset, weight;
        uint32_t module;
        pid_t thread;
    };

    Output file_{".places"}, modules_{".modules"};
    std::map<std::string, uint32_t> numbers_;
    uint64_t seen_ = 0, kept_ = 0;
};
