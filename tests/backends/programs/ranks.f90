subroutine with_old_module()
  use mpi
  integer :: error
  call mpi_barrier(mpi_comm_self, error)
  call mpi_barrier(mpi_comm_world, error)
end subroutine

program ranks
  use mpi_f08
  integer :: step, total
  call mpi_init()
  do step = 1, 3
    call mpi_allreduce(step, total, 1, mpi_integer, mpi_sum, mpi_comm_world)
    if (total /= 2 * step) error stop
    call with_old_module()
  end do
  call mpi_finalize()
end program
