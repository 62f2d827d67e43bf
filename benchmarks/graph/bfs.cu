// Breadth-first searches of a power-law (R-MAT) graph. One kernel's launches differ in work by
// orders of magnitude, so a kernel's name says little about its time.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "phasepoint.h"

constexpr int SCALE = 17, VERTICES = 1 << SCALE, EDGES = 8 * VERTICES;
constexpr int BLOCK = 256, WARP = 32;

__global__ void start_search(int *depth, int *frontier, int source) {
    int vertex = blockIdx.x * BLOCK + threadIdx.x;
    depth[vertex] = vertex == source ? 0 : -1;
    if (vertex == 0) frontier[0] = source;
}

// A warp for each vertex of the frontier.
__global__ void expand(const int *starts, const int *neighbours, const int *frontier, int size,
                       int *depth, int level) {
    int thread = blockIdx.x * BLOCK + threadIdx.x;
    if (thread / WARP >= size) return;
    int vertex = frontier[thread / WARP];
    for (int edge = starts[vertex] + thread % WARP; edge < starts[vertex + 1]; edge += WARP)
        if (depth[neighbours[edge]] < 0) depth[neighbours[edge]] = level;
}

__global__ void gather(const int *depth, int level, int *frontier, int *size) {
    int vertex = blockIdx.x * BLOCK + threadIdx.x;
    if (depth[vertex] == level) frontier[atomicAdd(size, 1)] = vertex;
}

void check(cudaError_t result) {
    if (result == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(result));
    exit(1);
}

int *on_device(const std::vector<int> &values) {
    int *copy;
    check(cudaMalloc(&copy, values.size() * sizeof(int)));
    check(cudaMemcpy(copy, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice));
    return copy;
}

int main(int count, char **arguments) {
    int searches = count > 1 ? atoi(arguments[1]) : 1;
    std::mt19937 random(1);
    std::vector<std::vector<int>> adjacent(VERTICES);
    for (int edge = 0; edge < EDGES; edge++) {
        int from = 0, to = 0;
        for (int bit = 0; bit < SCALE; bit++) {
            unsigned draw = random() % 100;  // Graph500's quadrants: 57, 19, 19 and 5%
            from = 2 * from + (draw >= 76);
            to = 2 * to + ((draw >= 57 && draw < 76) || draw >= 95);
        }
        adjacent[from].push_back(to);
        adjacent[to].push_back(from);
    }
    std::vector<int> host_starts{0}, host_neighbours;
    for (auto &list : adjacent) {
        host_neighbours.insert(host_neighbours.end(), list.begin(), list.end());
        host_starts.push_back(host_neighbours.size());
    }
    int *starts = on_device(host_starts), *neighbours = on_device(host_neighbours);
    int *depth = on_device(host_starts), *frontier = on_device(host_starts);
    int *device_size = on_device({0});

    long reached = 0;
    auto search = [&] {
        int source;
        do source = random() % VERTICES;
        while (adjacent[source].empty());
        start_search<<<VERTICES / BLOCK, BLOCK>>>(depth, frontier, source);
        for (int level = 1, size = 1; size; level++) {
            reached += size;
            expand<<<(size * WARP + BLOCK - 1) / BLOCK, BLOCK>>>(starts, neighbours, frontier, size,
                                                                 depth, level);
            check(cudaMemsetAsync(device_size, 0, sizeof size));
            gather<<<VERTICES / BLOCK, BLOCK>>>(depth, level, frontier, device_size);
            check(cudaMemcpy(&size, device_size, sizeof size, cudaMemcpyDeviceToHost));
        }
    };
    search();  // loads the kernels
    phasepoint_begin();
    auto started = std::chrono::steady_clock::now();
    for (int index = 0; index < searches; index++) search();
    std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started;
    phasepoint_end();
    printf("reached %ld vertices\nmain loop: %.4f s\n", reached, seconds.count());
}
