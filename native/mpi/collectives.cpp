// A marker after each blocking collective that all ranks take part in.
// Handles are passed on as they come, so one build serves Open MPI, MPICH's family and the MPI 5 ABI.
#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "../common/call_site.h"
#include "../common/ranks.h"
#include "../markers/markers.h"

namespace {

using Word = intptr_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

constexpr Word MPICH_WORLD = 0x44000000, STANDARD_WORLD = 0x101;

struct Site {
    std::string name;
    Function enter;
    Dl_info caller;
    bool narrows;  // `enter` takes ints, in place of a large-count form that the library lacks
    // All null for a library that we do not know, such as a serial stand-in.
    int (*size_of)(Word communicator, int *size);
    int (*initialized)(int *flag), (*finalized)(int *flag);
    Word (*from_fortran)(int communicator);
    Word world;

    // With Sessions alone there is no world communicator, and to ask about it ends the program.
    long world_size() const {
        int begun = 0, ended = 0, size = -1;
        initialized(&begun), finalized(&ended);
        if (begun && !ended) return size_of(world, &size) == 0 ? size : -1;
        static const long launched = launched_ranks();
        return launched;
    }

    bool is_world_wide(Word communicator) const {
        int size = 0;
        return size_of && size_of(communicator, &size) == 0 && size == world_size();
    }
};

// Every MPI 5 library has this function. One with an ABI of its own answers -1.
bool has_standard_abi(const Dl_info &caller) {
    auto ask = reinterpret_cast<int (*)(int *, int *)>(find_beneath("PMPI_Abi_get_version", caller));
    int major = -1, minor = -1;
    return ask && ask(&major, &minor) == 0 && major >= 1;
}

const Site &site_of(void *return_address, const char *entry_point) {
    // Not destroyed with the thread, since exit handlers may call MPI too.
    thread_local auto *sites = new std::map<std::pair<void *, const char *>, Site>;
    auto [found, is_new] = sites->try_emplace({return_address, entry_point});
    Site &site = found->second;
    if (!is_new) return site;

    Dl_info caller = site.caller = module_of(return_address);
    site.name = name_of_address(return_address);
    site.enter = reinterpret_cast<Function>(find_beneath(entry_point, caller));
    // Our wrapper makes a large-count form seem present to callers that look, as mpi4py's wheels do.
    if (size_t stem = strlen(entry_point) - 2; !site.enter && !strcmp(entry_point + stem, "_c")) {
        *(void **)&site.enter = find_beneath(std::string(entry_point, stem).c_str(), caller);
        site.narrows = true;
    }
    if (!site.enter) phasepoint_fail("found no %s for %s", entry_point, caller.dli_fname);
    if (has_standard_abi(caller)) {
        site.world = STANDARD_WORLD;
        *(void **)&site.from_fortran = find_beneath("PMPI_Comm_fromint", caller);
    } else if (void *world = find_beneath("ompi_mpi_comm_world", caller)) {
        // A program that names this object holds the copy that is in use.
        site.world = Word(dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") ?: world);
        *(void **)&site.from_fortran = find_beneath("PMPI_Comm_f2c", caller);
    } else if (find_beneath("MPIR_Dup_fn", caller)) {
        site.world = MPICH_WORLD;
        site.from_fortran = [](int communicator) { return Word(communicator); };
    }
    if (site.world) {
        *(void **)&site.size_of = find_beneath("PMPI_Comm_size", caller);
        *(void **)&site.initialized = find_beneath("PMPI_Initialized", caller);
        *(void **)&site.finalized = find_beneath("PMPI_Finalized", caller);
    }
    return site;
}

using Arguments = std::array<Word, 10>;

int narrowed(Word count) {
    if (count != int(count)) phasepoint_fail("this MPI library takes no count as large as %ld", count);
    return count;
}

// How long a collective's arrays are: an entry for each rank, of the other group if there are two.
int array_length(const Site &site, Word communicator, bool of_own_group) {
    auto ask = [&](const char *function) {
        int answer = 0;
        reinterpret_cast<int (*)(Word, int *)>(find_beneath(function, site.caller))(communicator, &answer);
        return answer;
    };
    return ask(!of_own_group && ask("PMPI_Comm_test_inter") ? "PMPI_Comm_remote_size" : "PMPI_Comm_size");
}

// `shape` has a letter for each argument up to the communicator, which is the last: n for a count,
// and A for an array of counts or offsets, or a if that is for the caller's own group.
int collective(const Site &site, bool fortran, const char *shape, Arguments a) {
    const size_t communicator_index = strlen(shape) - 1;
    std::vector<std::vector<int>> arrays;
    for (size_t index = 0; site.narrows && index < communicator_index; index++) {
        if (shape[index] == 'n') narrowed(a[index]);
        if ((shape[index] != 'A' && shape[index] != 'a') || !a[index]) continue;
        auto &array = arrays.emplace_back(array_length(site, a[communicator_index], shape[index] == 'a'));
        auto *wide = reinterpret_cast<const Word *>(a[index]);
        std::transform(wide, wide + array.size(), array.begin(), narrowed);
        a[index] = Word(array.data());
    }
    // Some Fortran bindings go on to call the C function.
    thread_local int depth;
    depth++;
    int status = site.enter(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9]);
    if (--depth || !site.world || (fortran ? 0 : status)) return status;
    Word communicator = a[communicator_index];
    if (fortran) communicator = site.from_fortran(*reinterpret_cast<int *>(communicator));
    if (site.is_world_wide(communicator)) phasepoint_marker(PHASEPOINT_SOURCE, site.name.c_str(), 0);
    return status;
}

}  // namespace

// All take at most ten integers or pointers; a spare one does no harm.
#define WRAP_ONE(entry_point, fortran, shape)                                                 \
    PHASEPOINT_EXPORT int entry_point(Word a, Word b, Word c, Word d, Word e, Word f, Word g, \
                                      Word h, Word i, Word j) {                               \
        return collective(site_of(__builtin_return_address(0), #entry_point), fortran, shape, \
                          {a, b, c, d, e, f, g, h, i, j});                                    \
    }

#define WRAP_PLAIN(c_name, fortran_name, shape)  \
    WRAP_ONE(MPI_##c_name, false, shape)         \
    WRAP_ONE(mpi_##fortran_name##_, true, shape) \
    WRAP_ONE(mpi_##fortran_name##_f08_, true, shape)

// One with buffers also has forms for large counts, and for Fortran's array descriptors.
#define WRAP(c_name, fortran_name, shape)              \
    WRAP_PLAIN(c_name, fortran_name, shape)            \
    WRAP_ONE(MPI_##c_name##_c, false, shape)           \
    WRAP_ONE(mpi_##fortran_name##_c_f08_, true, shape) \
    WRAP_ONE(mpi_##fortran_name##_f08ts_, true, shape) \
    WRAP_ONE(mpi_##fortran_name##_c_f08ts_, true, shape)

WRAP_PLAIN(Barrier, barrier, "c")
WRAP(Bcast, bcast, ".n..c")
WRAP(Allreduce, allreduce, "..n..c")
WRAP(Reduce, reduce, "..n...c")
WRAP(Reduce_scatter, reduce_scatter, "..a..c")
WRAP(Reduce_scatter_block, reduce_scatter_block, "..n..c")
WRAP(Scan, scan, "..n..c")
WRAP(Exscan, exscan, "..n..c")
WRAP(Allgather, allgather, ".n..n.c")
WRAP(Allgatherv, allgatherv, ".n..AA.c")
WRAP(Alltoall, alltoall, ".n..n.c")
WRAP(Alltoallv, alltoallv, ".AA..AA.c")
WRAP(Alltoallw, alltoallw, ".AA..AA.c")
WRAP(Gather, gather, ".n..n..c")
WRAP(Gatherv, gatherv, ".n..AA..c")
WRAP(Scatter, scatter, ".n..n..c")
WRAP(Scatterv, scatterv, ".AA..n..c")
