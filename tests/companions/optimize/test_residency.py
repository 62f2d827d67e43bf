"""The driver takes the split of L1 and shared memory as a hint, so count an SM's blocks."""

import subprocess

import pytest
from phasepoint.companions.optimize.edits import HELPERS
from phasepoint.host.gpus import visible_gpus

PROGRAM = """
#include <cstdio>
__device__ int resident[1024], most;

template <int BLOCKS>
__global__ void linger() {
    if (threadIdx.x == 0) {
        unsigned sm;
        asm("mov.u32 %0, %%smid;" : "=r"(sm));
        atomicMax(&most, atomicAdd(&resident[sm], 1) + 1);
        for (const long long start = clock64(); clock64() - start < 100000;) {}
        atomicSub(&resident[sm], 1);
        __threadfence();
    }
    __syncthreads();
}

template <int BLOCKS>
void count() {
    int seen = 0;
    cudaMemcpyToSymbol(most, &seen, sizeof seen);
    linger<BLOCKS><<<8192, 64, pp_padding<void(), linger<BLOCKS>>(BLOCKS)>>>();
    cudaMemcpyFromSymbol(&seen, most, sizeof seen);
    printf("%d ", seen);
}

int main() { count<1>(), count<2>(), count<3>(), count<4>(), count<7>(), count<10>(), count<15>(); }
"""


@pytest.mark.skipif(not visible_gpus(), reason="needs an NVIDIA GPU")
def test_padding_holds_an_sm_to_the_blocks_asked_for(nvcc):
    said = subprocess.check_output([nvcc(HELPERS["pp_padding"] + PROGRAM)], text=True)
    assert said.split() == ["1", "2", "3", "4", "7", "10", "15"]
