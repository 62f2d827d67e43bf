#pragma once

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
