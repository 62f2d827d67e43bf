/* Five barriers or broadcasts of all ranks, and as many of one, through MPI 4's newer calls. */
#include <mpi.h>
#include <string.h>

int main(int count, char **words) {
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Comm all = MPI_COMM_WORLD, alone;
    MPI_Session session;
    MPI_Group group;
    int rank, sessions = !strcmp(words[1], "sessions");
    if (sessions) {
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &all);
        MPI_Group_free(&group);
    } else {
        MPI_Init(&count, &words);
    }
    MPI_Comm_rank(all, &rank);
    MPI_Comm_split(all, rank, 0, &alone);
    for (int step = 0; step < 5; step++) {
        MPI_Barrier(alone);
#if MPI_VERSION >= 4
        MPI_Bcast_c(&step, 1, MPI_INT, 0, all);
#else
        MPI_Barrier(all);
#endif
    }
    MPI_Comm_free(&alone);
    return sessions ? MPI_Comm_free(&all), MPI_Session_finalize(&session) : MPI_Finalize();
#else
    return 77;
#endif
}
