// What each x86-64 system call is about to do to which file.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <climits>
#include <cstdint>
#include <cstring>
#include <unordered_map>

#include "journal.h"

// Newer than some C libraries' headers.
constexpr long RENAMEAT2 = 316, EXECVEAT = 322, COPY_FILE_RANGE = 326, STATX = 332, OPENAT2 = 437,
               FACCESSAT2 = 439;

constexpr long PATH_CALLS[] = {
    SYS_open, SYS_openat, OPENAT2, SYS_creat, SYS_execve, EXECVEAT, SYS_getdents, SYS_getdents64,
    SYS_stat, SYS_lstat, SYS_newfstatat, STATX, SYS_access, SYS_faccessat, FACCESSAT2,
    SYS_unlink, SYS_unlinkat, SYS_rmdir, SYS_mkdir, SYS_mkdirat, SYS_truncate,
    SYS_rename, SYS_renameat, RENAMEAT2, SYS_link, SYS_linkat, SYS_symlink, SYS_symlinkat,
};
// These are stopped only if their first argument is descriptor 0.
constexpr long READ_CALLS[] = {SYS_read, SYS_readv, SYS_pread64, SYS_splice, COPY_FILE_RANGE};

struct StandardInputWanted {};

class Follower {
  public:
    Journal journal;
    bool stop_at_standard_input = false;

    void before(pid_t thread, long call, const std::array<uint64_t, 6> &a) {
        process = "/proc/" + std::to_string(thread);
        // The kernel opens a script's interpreter itself.
        if (just_replaced.erase(thread)) read(link(process / "exe"));
        const int cwd = AT_FDCWD;
        switch (call) {
        case SYS_open: return open(path(cwd, a[0]), a[1]);
        case SYS_openat: return open(path(a[0], a[1]), a[2]);
        case SYS_creat: return open(path(cwd, a[0]), O_WRONLY | O_CREAT | O_TRUNC);
        case OPENAT2: {
            uint64_t flags = 0;
            peek(a[2], &flags, sizeof flags);
            return open(path(a[0], a[1]), flags);
        }
        case SYS_execve: just_replaced.insert(thread); return read(path(cwd, a[0]));
        case EXECVEAT: just_replaced.insert(thread); return read(path(a[0], a[1]));
        case SYS_getdents: case SYS_getdents64: return list(descriptor(a[0]));
        case SYS_stat: case SYS_lstat: case SYS_access: return probe(path(cwd, a[0]));
        case SYS_newfstatat: case STATX: case SYS_faccessat: case FACCESSAT2:
            return probe(path(a[0], a[1]));
        case SYS_unlink: case SYS_rmdir: return remove(path(cwd, a[0]));
        case SYS_unlinkat: return remove(path(a[0], a[1]));
        case SYS_truncate: return open(path(cwd, a[0]), O_RDWR);
        case SYS_mkdir: return create(path(cwd, a[0]));
        case SYS_mkdirat: case SYS_symlinkat:
            return create(call == SYS_mkdirat ? path(a[0], a[1]) : path(a[1], a[2]));
        case SYS_symlink: return create(path(cwd, a[1]));
        case SYS_link: read(path(cwd, a[0])); return create(path(cwd, a[1]));
        case SYS_linkat: read(path(a[0], a[1])); return create(path(a[2], a[3]));
        case SYS_rename: return rename(path(cwd, a[0]), path(cwd, a[1]));
        case SYS_renameat: case RENAMEAT2: return rename(path(a[0], a[1]), path(a[2], a[3]));
        default: return standard_input();
        }
    }

  private:
    fs::path process;
    std::unordered_set<pid_t> just_replaced;
    std::error_code ignored;
    bool read_standard_input = false;
    struct Browsing { std::string probed, searched; bool first_probe = false; };
    std::unordered_map<std::string, Browsing> browsing;
    std::unordered_set<std::string> searches;

    ssize_t peek(uint64_t address, void *into, size_t size) {
        int memory = ::open((process / "mem").c_str(), O_RDONLY);
        ssize_t got = pread(memory, into, size, address);
        close(memory);
        return got;
    }

    fs::path link(const fs::path &path) { return fs::read_symlink(path, ignored); }
    fs::path descriptor(int number) { return link(process / "fd" / std::to_string(number)); }

    fs::path path(int folder, uint64_t address) {
        char text[PATH_MAX + 1] = {};
        if (peek(address, text, PATH_MAX) <= 0 || !text[0]) return {};
        if (text[0] == '/') return text;
        return (folder == AT_FDCWD ? link(process / "cwd") : descriptor(folder)) / text;
    }

    static bool is_stored(const fs::path &path) {
        auto under = [&](const char *top) { return (path.string() + '/').rfind(top, 0) == 0; };
        bool kernels = under("/proc/") || under("/sys/") || (under("/dev/") && !under("/dev/shm/"));
        return path.is_absolute() && !kernels;
    }

    // The entry itself, not what it links to.
    static fs::path entry(fs::path path) {
        if (!path.has_filename()) path = path.parent_path();
        return Journal::resolved(path.parent_path()) / path.filename();
    }

    void standard_input() {
        struct stat ours, theirs;
        if (read_standard_input || fstat(0, &ours) || stat((process / "fd/0").c_str(), &theirs) ||
            ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino)
            return;
        read_standard_input = true;
        journal.append(STANDARD_INPUT, "", "");
        if (stop_at_standard_input) throw StandardInputWanted();
    }

    void list(const fs::path &path) {
        if (is_stored(path))
            journal.note(browsing[process].searched == path ? SEARCHED : LISTED, path);
    }

    // Python's importer checks a folder's date, and lists it once for each date that it sees.
    void open_folder(const fs::path &path) {
        Browsing &last = browsing[process];
        auto date = fs::last_write_time(path, ignored).time_since_epoch().count();
        std::string search = process.string() + path.string() + std::to_string(date);
        bool searches_it = last.probed == path.string() && searches.insert(search).second;
        read(path);
        last = {"", searches_it ? Journal::resolved(path).string() : ""};
    }

    void probe(const fs::path &path) {
        Browsing &last = browsing[process];
        last.probed = path;
        last.first_probe =
            is_stored(path) && journal.note(fs::exists(path, ignored) ? PRESENT : ABSENT, path);
    }

    // Valgrind looks for each file that the program opens, and an output would pass for an input.
    void disown_valgrinds_probe(const fs::path &path) {
        Browsing &last = browsing[process];
        if (last.first_probe && Journal::resolved(last.probed) == Journal::resolved(path) &&
            link(process / "exe").filename() == "phasepoint-amd64-linux")
            journal.append(UNASKED, Journal::resolved(path), last.probed);
        last = {};
    }

    void read(const fs::path &path) {
        if (is_stored(path) && fs::is_regular_file(path, ignored)) journal.note(READ, path);
        else probe(path);
    }

    void open(const fs::path &path, uint64_t flags) {
        if (path == "/dev/stdin" || path == "/dev/fd/0" || path == "/proc/self/fd/0")
            return standard_input();
        if (flags & O_DIRECTORY) return open_folder(path);
        uint64_t mode = flags & O_ACCMODE;
        if (mode == O_RDONLY && !(flags & (O_CREAT | O_TRUNC))) return read(path);
        if (!is_stored(path)) return;
        if (!fs::exists(path, ignored)) {
            if (!(flags & O_CREAT)) return probe(path);
            // Had it been there, the program could have read it.
            if (mode != O_WRONLY && !(flags & (O_TRUNC | O_EXCL))) probe(path);
            else disown_valgrinds_probe(path);
        } else {
            if (!fs::is_regular_file(path, ignored) || (flags & O_EXCL)) return probe(path);
            if (mode != O_WRONLY && !(flags & O_TRUNC)) read(path);
            if (access(path.c_str(), W_OK)) return;
        }
        bool replaces = (flags & O_TRUNC) && !(flags & O_EXCL);
        journal.before_change(replaces ? REPLACED : MODIFIED, Journal::resolved(path));
    }

    void create(const fs::path &path) {
        if (is_stored(path) && !fs::exists(fs::symlink_status(path, ignored)))
            journal.before_change(MODIFIED, entry(path));
    }

    bool can_be_saved(const fs::path &path) {
        fs::file_status status = fs::symlink_status(path, ignored);
        return is_stored(path) && fs::exists(status) && !fs::is_other(status);
    }

    void remove(const fs::path &path) {
        if (can_be_saved(path)) journal.before_change(MODIFIED, entry(path));
    }

    void rename(const fs::path &from, const fs::path &to) {
        if (!can_be_saved(from) || !is_stored(to)) return;
        read(from);
        remove(from);
        journal.before_change(REPLACED, entry(to));
        if (fs::is_directory(fs::symlink_status(from, ignored)))
            for (const fs::path &inside : fs::directory_iterator(from))
                rename(inside, to / inside.filename());
    }
};
