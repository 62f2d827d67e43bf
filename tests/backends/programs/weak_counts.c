/* Uses a large-count form if it seems to be there, as mpi4py's wheels do. */
#include <mpi.h>

#pragma weak MPI_Allgatherv_c
int MPI_Allgatherv_c(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                     const MPI_Aint *, MPI_Datatype, MPI_Comm);

int main(int count, char **words) {
    int rank, all[3];
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int own[2] = {10 + rank, 20};
    if (!MPI_Allgatherv_c) return 1;
    MPI_Allgatherv_c(own, 1 + rank, MPI_INT, all, (MPI_Count[]){1, 2}, (MPI_Aint[]){2, 0}, MPI_INT,
                     MPI_COMM_WORLD);
    MPI_Finalize();
    return !(all[0] == 11 && all[1] == 20 && all[2] == 10);
}
