// Counts the executions of chosen instructions, and notes the time of every so many.
//
// A site is one instruction of five bytes or more, so a jump fits over it and nothing can branch
// into that jump. It leads to a stub that counts, runs the instruction and jumps back. No signal
// is involved, and the counters are shared by all the threads and processes of the run.
#pragma once
#include <sys/shm.h>

#include <atomic>
#include <set>

#include "tracee.h"

struct Site {
    std::string marker, module, bytes;
    uint64_t file_offset;
    uint32_t stride;       // a power of two; 0 only counts
    unsigned relative_at;  // where the bytes hold a distance from their own end, or 0
    bool dropped = false;
};

constexpr size_t MOST_SITES = 4096, PASSES = 1 << 15, JUMP = 5;

struct Pass {
    timespec time;
    uint64_t ticks;
    uint32_t site;
    std::atomic<uint32_t> number;  // from 1, and written last
};

// The stubs know this layout.
struct Shared {
    Pass passes[PASSES];
    std::atomic<uint64_t> passes_begun;
    struct alignas(64) {
        std::atomic<uint64_t> count;
    } sites[MOST_SITES];
};

static_assert(sizeof(Pass) == 32);

// Patterns to copy. A label `after_X` follows the four bytes that are filled in with X.
asm(R"(
    .pushsection .rodata
    .intel_syntax noprefix
count_begin:
    lea rsp, [rsp - 128]            # the program may keep data below its stack pointer
    push rax
    push rcx
    lahf                            # with seto, much quicker than pushf
    seto al
    mov ecx, 1
    lock xadd [rip], rcx
after_counter:
    inc ecx
    test ecx, 0x7fffffff
after_mask:
    jnz after_note
    mov ecx, 0
after_site:
    .byte 0xE8, 0, 0, 0, 0          # call note_begin
after_note:
    add al, 127
    sahf
    pop rcx
    pop rax
    lea rsp, [rsp + 128]
count_end:

note_begin:
    push rax; push rdx; push rsi; push rdi; push r11
    lea rsi, [rip]
after_shared:
    mov eax, 1
    lock xadd [rsi + 32 * 32768], rax
    lea edx, [rax + 1]
    push rdx
    and eax, 32767
    shl eax, 5
    add rsi, rax
    mov [rsi + 24], ecx
    mov edi, 1                      # clock_gettime(CLOCK_MONOTONIC, rsi)
    mov eax, 228
    syscall
    rdtsc
    mov [rsi + 16], eax
    mov [rsi + 20], edx
    pop rdx
    mov [rsi + 28], edx
    pop r11; pop rdi; pop rsi; pop rdx; pop rax
    ret
note_end:
    .att_syntax
    .popsection
)");
extern "C" const char count_begin[], after_counter[], after_mask[], after_site[], after_note[],
    count_end[], note_begin[], after_shared[], note_end[];

// Machine code that will lie at a given address.
struct Code {
    uint64_t start;
    std::string bytes = "";

    uint64_t end() const { return start + bytes.size(); }
    void fill(uint64_t after, uint32_t value) { memcpy(&bytes[after - start - 4], &value, 4); }
    void point(uint64_t after, uint64_t target) { fill(after, target - after); }
    Code &branch(char opcode, uint64_t target) {
        bytes += std::string(JUMP, opcode);
        point(end(), target);
        return *this;
    }
};

class Probes {
public:
    std::vector<Site> sites;
    Shared *shared;

    // A site is four lines: its marker; its module's file name; its bytes in hex; and its numbers.
    explicit Probes(const std::string &list) {
        std::ifstream file(list);
        Site site;
        for (std::string hex; getline(file >> std::ws, site.marker) && getline(file, site.module) &&
                              file >> hex >> site.file_offset >> site.stride >> site.relative_at;) {
            site.bytes.clear();
            for (size_t at = 0; at < hex.size(); at += 2) site.bytes += stoi(hex.substr(at, 2), 0, 16);
            sites.push_back(site);
            modules_.insert(site.module);
        }
        if (sites.empty() || sites.size() > MOST_SITES) fail("cannot read the markers in " + list, 0);
        // One system call attaches System V's kind, and the program is left no descriptor.
        segment_ = shmget(IPC_PRIVATE, sizeof(Shared), 0600);
        shared = static_cast<Shared *>(shmat(segment_, nullptr, 0));
        if (segment_ < 0 || shared == MAP_FAILED) fail("cannot share the markers' counters");
        shmctl(segment_, IPC_RMID, nullptr);
    }

    // The thread is stopped at the end of execve, and is the only one of its process.
    void after_exec(pid_t thread) {
        Memory memory(thread);
        uint64_t entry = registers_of(thread).rip;
        for (const Mapping &mapping : read_mappings(thread)) {
            std::vector<size_t> found = sites_in(mapping, memory);
            if (found.empty()) continue;
            std::string own = memory.read(entry, 2);
            memory.write(entry, "\x0F\x05");
            uint64_t stubs = make_room(Borrowed(thread, entry), thread, mapping, found.size());
            memory.write(entry, own);
            if (!stubs) return;
            attach(thread, memory, mapping, found, stubs);
        }
    }

    bool is_module(pid_t thread, int descriptor) const {
        char path[PAGE] = "";
        return readlink(proc(thread, "fd/" + std::to_string(descriptor)).c_str(), path, PAGE - 1) > 0 &&
               modules_.count(file_name(path));
    }

    // The thread is stopped at the end of an mmap, so nothing has run the new code yet.
    void after_mapping(pid_t thread) {
        Registers r = registers_of(thread);
        Memory memory(thread);
        for (Mapping mapping : read_mappings(thread)) {
            if (r.rax < mapping.start || r.rax >= mapping.end) continue;
            mapping.file_offset += r.rax - mapping.start;
            mapping.start = r.rax, mapping.end = r.rax + r.rsi;
            std::vector<size_t> found = sites_in(mapping, memory);
            if (found.empty()) return;
            if (uint64_t stubs = make_room(Borrowed(thread, r.rip - 2), thread, mapping, found.size()))
                attach(thread, memory, mapping, found, stubs);
        }
    }

    // Puts these sites' instructions back. None of the process's threads may be running.
    void detach(pid_t thread, const std::vector<size_t> &numbers) const {
        Memory memory(thread);
        for (const Mapping &mapping : read_mappings(thread)) {
            if (!mapping.is_code) continue;
            std::string module = file_name(mapping.path);
            for (size_t number : numbers) {
                const Site &site = sites[number];
                uint64_t at = site.module == module ? address_of(site, mapping) : 0;
                if (at && is_attached(memory, at)) memory.write(at, site.bytes);
            }
        }
    }

private:
    static constexpr char CALL = '\xE8', JUMP_TO = '\xE9';
    static constexpr size_t STUB_BYTES = 96;
    static constexpr int64_t REACH = 1L << 30;  // leaves as much again for the module's own data

    static uint64_t address_of(const Site &site, const Mapping &mapping) {
        uint64_t within = site.file_offset - mapping.file_offset;
        return within < mapping.end - mapping.start ? mapping.start + within : 0;
    }

    static bool is_attached(const Memory &memory, uint64_t at) {
        std::string now = memory.read(at, JUMP);
        if (now.empty()) return false;
        int32_t distance;
        memcpy(&distance, &now[1], 4);
        std::string first(count_begin, after_counter - 4);
        return memory.read(at + JUMP + distance, first.size()) == first;
    }

    std::vector<size_t> sites_in(const Mapping &mapping, const Memory &memory) const {
        std::vector<size_t> found;
        std::string module = file_name(mapping.path);
        for (size_t number = 0; mapping.is_code && number < sites.size(); number++) {
            const Site &site = sites[number];
            uint64_t at = site.module == module && !site.dropped ? address_of(site, mapping) : 0;
            // Another file may have the same name.
            if (at && memory.read(at, site.bytes.size()) == site.bytes) found.push_back(number);
        }
        return found;
    }

    static uint64_t stub_bytes(size_t count) { return ((count + 1) * STUB_BYTES + PAGE) & -PAGE; }

    // The top of the nearest gap, which keeps clear of a growing heap. The stack's own is left.
    static uint64_t free_place(pid_t thread, uint64_t near, uint64_t size) {
        uint64_t best = 0, below = 1 << 16;
        for (const Mapping &above : read_mappings(thread)) {
            uint64_t place = above.start - size;
            if (above.start >= below + size && above.path != "[stack]" &&
                (!best || labs(place - near) < labs(best - near)))
                best = place;
            below = above.end;
        }
        return best;
    }

    // Maps the stubs' pages, with the counters behind them. Returns 0 if the thread has ended.
    uint64_t make_room(Borrowed &&borrowed, pid_t thread, const Mapping &near, size_t count) const {
        uint64_t size = (stub_bytes(count) + sizeof(Shared) + PAGE) & -PAGE;
        long result = -ENOMEM;
        // Another thread may take the place first.
        for (int tries = 0; tries < 8 && !borrowed.gone; tries++) {
            uint64_t place = result = borrowed.call(
                SYS_mmap, {free_place(thread, near.start, size), size, PROT_READ | PROT_EXEC,
                           MAP_PRIVATE | MAP_ANONYMOUS, uint64_t(-1), 0});
            if (result < 0) break;
            if (labs(place - near.start) < REACH && labs(place - near.end) < REACH) {
                result = borrowed.call(SYS_shmat, {uint64_t(segment_), place + stub_bytes(count), SHM_REMAP});
                if (result > 0) return place;
                break;
            }
            borrowed.call(SYS_munmap, {place, size});
            result = -ENOMEM;
        }
        if (!borrowed.gone) fail("found no room for markers beside " + near.path, -result);
        return 0;
    }

    void attach(pid_t thread, const Memory &memory, const Mapping &mapping,
                const std::vector<size_t> &found, uint64_t start) const {
        uint64_t counters = start + stub_bytes(found.size());
        Code stubs{start, std::string(note_begin, note_end)};
        stubs.point(start + (after_shared - note_begin), counters);
        bool written = true;
        for (size_t number : found) {
            const Site &site = sites[number];
            uint64_t at = address_of(site, mapping), next = at + site.bytes.size(), stub = stubs.end();
            auto copy_of = [&](const char *label) { return stub + (label - count_begin); };
            stubs.bytes.append(count_begin, count_end);
            stubs.point(copy_of(after_counter), counters + offsetof(Shared, sites) + 64 * number);
            stubs.fill(copy_of(after_mask), site.stride - 1);
            stubs.fill(copy_of(after_site), number);
            stubs.point(copy_of(after_note), start);

            int32_t distance;
            memcpy(&distance, &site.bytes[site.relative_at], 4);
            // A call stays a call, so that its return address is the program's own.
            bool is_call = site.bytes[0] == CALL;
            if (!is_call) {
                uint64_t moved = stubs.end();
                stubs.bytes += site.bytes;
                if (site.relative_at) stubs.fill(moved + site.relative_at + 4, next + distance - stubs.end());
            }
            stubs.branch(JUMP_TO, is_call ? next + distance : next);
            written &= memory.write(at, Code{at}.branch(is_call ? CALL : JUMP_TO, stub).bytes);
        }
        // A thread that has been killed has no registers to read.
        if (!(memory.write(start, stubs.bytes) && written) && registers_of(thread).rip)
            fail("cannot put markers into " + mapping.path);
    }

    std::set<std::string> modules_;
    int segment_;
};
