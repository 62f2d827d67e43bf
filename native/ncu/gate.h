// Turns Nsight Compute on for chosen launches only.
//
// Each is found from an anchor, a (marker, call count) that all runs agree on. That is the launch
// itself, unless a tuner has tried its kernel more often in some runs than in others.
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
        if (cold_starts_.next(call) >= 0) evict_l2();
        long wanted = wanted_.next(call);
        if (wanted < 0) return launch();
        std::ofstream(folder_ + "/passed.txt", std::ios::app) << wanted << ' ' << name << '\n';
        call_driver("cuProfilerStart");
        int result = launch();
        call_driver("cuProfilerStop");
        return result;
    }

private:
    using Call = std::pair<std::string, long>;

    class List {
    public:
        // Each line of the file is: number, launches after the anchor, its call count, its marker.
        explicit List(const std::string &path) {
            std::ifstream file(path);
            long number, later, call;
            for (std::string name; file >> number >> later >> call >> name;)
                anchors_.insert({{name, call}, {later, number}});
        }

        // To be told of every launch. Gives its number, or -1 if it is not listed.
        long next(const Call &call) {
            launches_++;
            for (auto [at, end] = anchors_.equal_range(call); at != end; ++at)
                due_[launches_ + at->second.first] = at->second.second;
            auto found = due_.find(launches_);
            return found == due_.end() ? -1 : found->second;
        }

    private:
        std::multimap<Call, std::pair<long, long>> anchors_;
        std::map<long, long> due_;
        long launches_ = 0;
    };

    const std::string folder_ = getenv("PHASEPOINT_GATE");
    List wanted_{folder_ + "/wanted.txt"}, cold_starts_{folder_ + "/cold-starts.txt"};
    std::recursive_mutex mutex_;
    std::map<std::string, long> calls_;
};
