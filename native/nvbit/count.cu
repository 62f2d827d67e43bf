// Inserted before each basic block. It counts warps, as CUPTI's smsp__sass_inst_executed does.
extern "C" __device__ __noinline__ void phasepoint_count(unsigned long long counter) {
    unsigned active = __ballot_sync(__activemask(), 1), lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
    if (lane == __ffs(active) - 1) atomicAdd(reinterpret_cast<unsigned long long *>(counter), 1);
}
