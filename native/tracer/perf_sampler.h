// Samples through perf_event_open, of which the program notices nothing. It needs no privilege.
#pragma once
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <algorithm>

#include "samples.h"

class PerfSampler {
public:
    // An event that follows a process's threads and children needs a buffer on each processor.
    bool open(pid_t program, Means means, uint32_t period_ns) {
        bool counts = means == Means::COUNTERS;
        period_ = period_ns * (counts ? INSTRUCTIONS_PER_NS : 1);
        perf_event_attr event{};
        event.size = sizeof event;
        event.type = counts ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
        event.config = counts ? int(PERF_COUNT_HW_INSTRUCTIONS) : int(PERF_COUNT_SW_TASK_CLOCK);
        event.sample_period = period_;
        event.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
        event.disabled = event.enable_on_exec = event.inherit = 1;
        event.exclude_kernel = event.exclude_hv = 1;
        event.mmap = event.task = event.comm = event.comm_exec = event.sample_id_all = 1;
        event.use_clockid = 1, event.clockid = CLOCK_MONOTONIC;
        std::vector<int> files;
        bool opened = true;
        for (int cpu = 0; opened && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
            int file = syscall(SYS_perf_event_open, &event, program, cpu, -1, PERF_FLAG_FD_CLOEXEC);
            if (file >= 0) files.push_back(file);
            else opened = errno == ENODEV;  // it is offline
        }
        // A user may lock only so much memory, and an MPI program's ranks share that.
        for (pages_ = 64 / std::min(launched_ranks(), 16L), pages_ = 1 << std::__lg(pages_);
             opened && pages_ && !map(files);)
            pages_ /= 2;
        for (int file : files) close(file);
        return !buffers_.empty();
    }

    void collect(Samples &samples, bool ended) {
        // Records of one time may still be on their way to another processor's buffer.
        uint64_t settled_ns = ended ? -1 : now_ns() - MILLISECOND;
        for (auto *buffer : buffers_) drain(buffer);
        std::stable_sort(records_.begin(), records_.end(), [](auto &a, auto &b) { return a.back() < b.back(); });
        auto record = records_.begin();
        for (; record != records_.end() && record->back() <= settled_ns; ++record) apply(*record, samples);
        records_.erase(records_.begin(), record);
    }

private:
    static constexpr uint32_t INSTRUCTIONS_PER_NS = 5;
    using Record = std::vector<uint64_t>;  // its last word is its time

    bool map(const std::vector<int> &files) {
        for (int file : files) {
            void *buffer = mmap(nullptr, (pages_ + 1) * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
            if (buffer == MAP_FAILED) {
                for (void *earlier : buffers_) munmap(earlier, (pages_ + 1) * PAGE);
                buffers_.clear();
                return false;
            }
            buffers_.push_back(static_cast<perf_event_mmap_page *>(buffer));
        }
        return true;
    }

    void drain(perf_event_mmap_page *buffer) {
        auto word = [&](uint64_t at) {
            return reinterpret_cast<uint64_t *>(buffer)[(PAGE + at % (pages_ * PAGE)) / 8];
        };
        uint64_t head = __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t at = buffer->data_tail; at < head;) {
            Record &record = records_.emplace_back();
            for (uint64_t end = at + (word(at) >> 48); at < end; at += 8) record.push_back(word(at));
        }
        __atomic_store_n(&buffer->data_tail, head, __ATOMIC_RELEASE);
    }

    // linux/perf_event.h gives the layouts.
    void apply(const Record &record, Samples &samples) const {
        uint32_t kind = record[0];
        pid_t process = record[1], parent = record[1] >> 32;
        if (kind == PERF_RECORD_SAMPLE)
            samples.add(record.back(), record[2], record[2] >> 32, record[1], period_);
        else if (kind == PERF_RECORD_MMAP)
            samples.code[process].add(
                record[2] + record[3],
                {record[2], record[4], samples.module(reinterpret_cast<const char *>(&record[5]))});
        else if (kind == PERF_RECORD_FORK && process != parent)
            samples.code[process] = samples.code[parent];
        else if (kind == PERF_RECORD_COMM && record[0] >> 32 & PERF_RECORD_MISC_COMM_EXEC)
            samples.code.erase(process);
    }

    std::vector<perf_event_mmap_page *> buffers_;
    std::vector<Record> records_;
    uint64_t pages_ = 0;
    uint32_t period_ = 0;
};
