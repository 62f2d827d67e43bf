/* OpenCL launches. Usage: kernels ROUNDS [gated|hang] */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <assert.h>
#include <stdlib.h>
#include <string.h>

static const char *SOURCE =
    "kernel void light(global float *x) { x[get_global_id(0)] += 1; }"
    "kernel void heavy(global float *x) { float v = x[get_global_id(0)];"
    "  for (int i = 0; i < 2000; i++) v = v * 0.5f + i; x[get_global_id(0)] = v; }";

int main(int count, char **words) {
    const char *mode = count > 2 ? words[2] : "";
    cl_platform_id platform;
    cl_device_id device;
    assert(!clGetPlatformIDs(1, &platform, NULL));
    assert(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    /* Neither queue asks for profiling. */
    cl_command_queue first = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue second = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    assert(!clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel light = clCreateKernel(program, "light", NULL);
    cl_kernel heavy = clCreateKernel(program, "heavy", NULL);
    cl_kernel kernels[] = {light, heavy};
    for (int k = 0; k < 2; k++) {
        cl_mem data = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096 * sizeof(float), NULL, NULL);
        float zero = 0;
        clEnqueueFillBuffer(first, data, &zero, sizeof zero, 0, 4096 * sizeof zero, 0, NULL, NULL);
        clSetKernelArg(kernels[k], 0, sizeof data, &data);
    }
    clFinish(first);

    /* No kernel can start before the gate opens, so waiting for one would hang. */
    cl_event gate = *mode ? clCreateUserEvent(context, NULL) : NULL, done;
    size_t small = 64, large = 192, local = 32, impossible = 1 << 30;
    assert(clEnqueueNDRangeKernel(first, light, 1, NULL, &small, &impossible, 0, NULL, NULL));
    for (int round = 0; round < atoi(words[1]); round++) {
        int gates = gate != NULL;
        cl_event *awaited = gate ? &gate : NULL;
        assert(!clEnqueueNDRangeKernel(first, light, 1, NULL, &small, &local, gates, awaited, NULL));
        assert(!clEnqueueNDRangeKernel(second, heavy, 1, NULL, &large, &local, gates, awaited, &done));
        assert(!clReleaseEvent(done));
    }
    assert(!clEnqueueTask(first, light, 0, NULL, NULL));
    if (strcmp(mode, "gated") == 0) clSetUserEventStatus(gate, CL_COMPLETE);
    clFinish(first);
    clFinish(second);
    return 0;
}
