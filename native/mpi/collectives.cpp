// A marker after each blocking collective that all ranks take part in.
// Handles are passed on as they come, so one build serves Open MPI and MPICH's family alike.
#include <map>

#include "../common/call_site.h"
#include "../markers/markers.h"

namespace {

using Word = intptr_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

constexpr Word MPICH_WORLD = 0x44000000;

struct Site {
    std::string name;
    Function enter;
    // All null for a library that we do not know, such as a serial stand-in.
    int (*size_of)(Word communicator, int *size);
    Word (*from_fortran)(int communicator);
    Word world;

    bool is_world_wide(Word communicator) const {
        int size = 0, world_size = -1;
        return size_of && size_of(communicator, &size) == 0 && size_of(world, &world_size) == 0 &&
               size == world_size;
    }
};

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
    if (void *world = find_beneath("ompi_mpi_comm_world", caller)) {
        // A program that names this object holds the copy that is in use.
        site.world = Word(dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") ?: world);
        *(void **)&site.from_fortran = find_beneath("PMPI_Comm_f2c", caller);
    } else if (find_beneath("MPIR_Dup_fn", caller)) {
        site.world = MPICH_WORLD;
        site.from_fortran = [](int communicator) { return Word(communicator); };
    }
    if (site.world) *(void **)&site.size_of = find_beneath("PMPI_Comm_size", caller);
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

#define WRAP(c_name, fortran_name, communicator_index)      \
    WRAP_ONE(MPI_##c_name, false, communicator_index)       \
    WRAP_ONE(mpi_##fortran_name##_, true, communicator_index) \
    WRAP_ONE(mpi_##fortran_name##_f08_, true, communicator_index)

WRAP(Barrier, barrier, 0)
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
