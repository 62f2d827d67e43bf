// What an MPI launcher tells a process through its environment.
#pragma once
#include <cstdlib>
#include <initializer_list>

inline long number_from(std::initializer_list<const char *> variables, long otherwise = -1) {
    for (const char *variable : variables)
        if (const char *value = getenv(variable)) return atol(value);
    return otherwise;
}

// MPICH's mpiexec sets PMI_RANK, and hands on the one PMIX_RANK of a Slurm step that it runs in.
inline long launched_rank() { return number_from({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"}); }

inline long launched_ranks() {
    return number_from({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}, 1);
}
