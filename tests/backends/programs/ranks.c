/* Pure MPI. Rank 0 works in even steps and the other ranks in odd ones. */
#include <mpi.h>

static volatile double sum;

__attribute__((noinline)) void work(long amount) {
    for (long index = 0; index < amount; index++) sum += index;
}

int main(int count, char **words) {
    int rank, value = 0;
    MPI_Comm copy;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    for (int step = 0; step < 20; step++) {
        if (step % 2 == (rank > 0)) work(200000);
        if (rank == 0) {
            MPI_Barrier(MPI_COMM_SELF);
            MPI_Reduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, 0, copy);
        } else {
            MPI_Reduce(&rank, 0, 1, MPI_INT, MPI_SUM, 0, copy);
        }
    }
    MPI_Finalize();
    return rank == 0 && value != 20;
}
