// A marker after each blocking collective that all ranks take part in.
// Handles are passed on as they come, so one build serves Open MPI, MPICH's family and the MPI 5 ABI.
#include <map>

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

    Dl_info caller = module_of(return_address);
    site.name = name_of_address(return_address);
    site.enter = reinterpret_cast<Function>(find_beneath(entry_point, caller));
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

int collective(const Site &site, bool fortran, size_t communicator_index, const Word (&a)[10]) {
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
#define WRAP_ONE(entry_point, fortran, communicator_index)                                      \
    PHASEPOINT_EXPORT int entry_point(Word a, Word b, Word c, Word d, Word e, Word f, Word g,   \
                                      Word h, Word i, Word j) {                                 \
        return collective(site_of(__builtin_return_address(0), #entry_point), fortran,          \
                          communicator_index, {a, b, c, d, e, f, g, h, i, j});                  \
    }

#define WRAP_PLAIN(c_name, fortran_name, communicator_index)  \
    WRAP_ONE(MPI_##c_name, false, communicator_index)         \
    WRAP_ONE(mpi_##fortran_name##_, true, communicator_index) \
    WRAP_ONE(mpi_##fortran_name##_f08_, true, communicator_index)

// One with buffers also has forms for large counts, and for Fortran's array descriptors.
#define WRAP(c_name, fortran_name, communicator_index)              \
    WRAP_PLAIN(c_name, fortran_name, communicator_index)            \
    WRAP_ONE(MPI_##c_name##_c, false, communicator_index)           \
    WRAP_ONE(mpi_##fortran_name##_c_f08_, true, communicator_index) \
    WRAP_ONE(mpi_##fortran_name##_f08ts_, true, communicator_index) \
    WRAP_ONE(mpi_##fortran_name##_c_f08ts_, true, communicator_index)

WRAP_PLAIN(Barrier, barrier, 0)
WRAP(Bcast, bcast, 4)
WRAP(Allreduce, allreduce, 5)
WRAP(Reduce, reduce, 6)
WRAP(Reduce_scatter, reduce_scatter, 5)
WRAP(Reduce_scatter_block, reduce_scatter_block, 5)
WRAP(Scan, scan, 5)
WRAP(Exscan, exscan, 5)
WRAP(Allgather, allgather, 6)
WRAP(Allgatherv, allgatherv, 7)
WRAP(Alltoall, alltoall, 6)
WRAP(Alltoallv, alltoallv, 8)
WRAP(Alltoallw, alltoallw, 8)
WRAP(Gather, gather, 7)
WRAP(Gatherv, gatherv, 8)
WRAP(Scatter, scatter, 7)
WRAP(Scatterv, scatterv, 8)
