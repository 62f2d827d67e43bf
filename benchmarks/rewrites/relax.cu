// An iteration with one kernel for each kind of loop that `phasepoint optimize` looks for.
//
// usage: relax OUTPUT STEPS ROWS COLUMNS POINTS [ROWS COLUMNS POINTS]...
// For each size, it writes its results as raw floats, and prints the total time of each kernel.
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int BLOCK = 256;

__global__ void fill(float *values, size_t count, unsigned seed) {
    const size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < count) values[i] = ((i + seed) * 2654435761u % 2003) / 2003.0f;
}

// Each thread walks a row of its own, so a warp needs 32 cache lines of each matrix at once.
__global__ void multiply(const float *a, const float *b, const float *x, float *y, int rows, int columns) {
    const size_t row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
#ifdef SUM_IN_MEMORY  // as PolyBench does; the store keeps the compiler from batching the loads
    y[row] = 0;
    for (int j = 0; j < columns; ++j) {
        y[row] += (a[row * columns + j] - b[row * columns + j]) * x[j];
    }
#else
    float sum = 0;
    for (int j = 0; j < columns; ++j) {
        sum += (a[row * columns + j] - b[row * columns + j]) * x[j];
    }
    y[row] = sum;
#endif
}

// Every thread reads every point.
__global__ void attract(const float *position, const float *mass, float *pull, int points) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < points) {
        const float own = position[i];
        float sum = 0;
        for (int j = 0; j < points; ++j) {
            sum += mass[j] * (position[j] - own);
        }
        pull[i] = sum;
    }
}

__global__ void advance(float *values, const float *change, int count, int changes) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] += 1e-7f * change[i % changes];
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

static unsigned blocks_for(size_t threads) { return (threads + BLOCK - 1) / BLOCK; }

static void save(FILE *file, const float *on_device, int count) {
    std::vector<float> values(count);
    check(cudaMemcpy(values.data(), on_device, count * sizeof(float), cudaMemcpyDeviceToHost));
    std::fwrite(values.data(), sizeof(float), count, file);
}

static void relax(FILE *file, int steps, int rows, int columns, int points) {
    const size_t cells = size_t(rows) * columns;
    float *a, *b, *x, *y, *position, *mass, *pull;
    check(cudaMalloc(&a, cells * sizeof(float)));
    check(cudaMalloc(&b, cells * sizeof(float)));
    check(cudaMalloc(&x, columns * sizeof(float)));
    check(cudaMalloc(&y, rows * sizeof(float)));
    check(cudaMalloc(&position, points * sizeof(float)));
    check(cudaMalloc(&mass, points * sizeof(float)));
    check(cudaMalloc(&pull, points * sizeof(float)));
    fill<<<blocks_for(cells), BLOCK>>>(a, cells, 1);
    fill<<<blocks_for(cells), BLOCK>>>(b, cells, 2);
    fill<<<blocks_for(columns), BLOCK>>>(x, columns, 3);
    fill<<<blocks_for(points), BLOCK>>>(position, points, 4);
    fill<<<blocks_for(points), BLOCK>>>(mass, points, 5);

    cudaEvent_t marks[4];
    for (cudaEvent_t &mark : marks) check(cudaEventCreate(&mark));
    double total_ms[3] = {};
    // The first pass loads the kernels, and is not timed.
    for (int step = 0; step <= steps; ++step) {
        check(cudaEventRecord(marks[0]));
        multiply<<<blocks_for(rows), BLOCK>>>(a, b, x, y, rows, columns);
        check(cudaEventRecord(marks[1]));
        attract<<<blocks_for(points), BLOCK>>>(position, mass, pull, points);
        check(cudaEventRecord(marks[2]));
        advance<<<blocks_for(columns), BLOCK>>>(x, y, columns, rows);
        advance<<<blocks_for(points), BLOCK>>>(position, pull, points, points);
        check(cudaEventRecord(marks[3]));
        check(cudaGetLastError());
        check(cudaEventSynchronize(marks[3]));
        for (int kernel = 0; kernel < 3 && step > 0; ++kernel) {
            float ms;
            check(cudaEventElapsedTime(&ms, marks[kernel], marks[kernel + 1]));
            total_ms[kernel] += ms;
        }
    }
    save(file, y, rows);
    save(file, pull, points);
    std::printf("multiply: %.6f ms\nattract: %.6f ms\nadvance: %.6f ms\n", total_ms[0], total_ms[1], total_ms[2]);
    check(cudaFree(a));
    check(cudaFree(b));
}

int main(int argc, char **argv) {
    FILE *file = argc >= 6 && argc % 3 == 0 ? std::fopen(argv[1], "wb") : nullptr;
    if (!file) return std::fputs("usage: relax OUTPUT STEPS ROWS COLUMNS POINTS\n", stderr), 2;
    for (char **size = argv + 3; *size; size += 3)
        relax(file, std::atoi(argv[2]), std::atoi(size[0]), std::atoi(size[1]), std::atoi(size[2]));
    return std::fclose(file) != 0;
}
