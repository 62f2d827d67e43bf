// Turns Nsight Compute on for chosen launches only, by (marker, call count).
#pragma once
#include <fstream>
#include <map>
#include <mutex>
#include <string>

#include "eviction.h"

class Gate {
public:
    // `name` is null or empty for a launch that is no marker.
    template <typename Launch>
    int pass(const char *name, CudaHandle stream, Launch launch) {
        int capturing = 0;
        call_driver("cuStreamIsCapturing", stream, &capturing);
        if (capturing || !name || !*name) return launch();

        std::lock_guard lock(mutex_);
        Call call{name, ++calls_[name]};
        if (cold_starts_.count(call)) evict_l2();
        auto wanted = wanted_.find(call);
        if (wanted == wanted_.end()) return launch();
        std::ofstream(folder_ + "/passed.txt", std::ios::app) << wanted->second << '\n';
        call_driver("cuProfilerStart");
        int result = launch();
        call_driver("cuProfilerStop");
        return result;
    }

private:
    using Call = std::pair<std::string, long>;

    // Each line of the file is: slice, call count, marker.
    static std::map<Call, long> read_slices(const std::string &path) {
        std::map<Call, long> slices;
        std::ifstream file(path);
        long slice, call;
        for (std::string name; file >> slice >> call >> name;) slices[{name, call}] = slice;
        return slices;
    }

    const std::string folder_ = getenv("PHASEPOINT_GATE");
    const std::map<Call, long> wanted_ = read_slices(folder_ + "/wanted.txt");
    const std::map<Call, long> cold_starts_ = read_slices(folder_ + "/cold-starts.txt");
    std::recursive_mutex mutex_;
    std::map<std::string, long> calls_;
};
