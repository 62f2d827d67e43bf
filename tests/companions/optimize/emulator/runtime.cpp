#include <time.h>
#include <ucontext.h>

#include "cuda_runtime.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emulator {
namespace {
constexpr int LEFT = -1;
typedef void *Place[5];
struct Fiber {
    ucontext_t context;
    Place place;
    int site;
    bool vote;
    char stack[32768];
};
Fiber *fibers = (Fiber *)calloc(1024, sizeof(Fiber)), *current;
Place scheduler;
int votes;
long barriers;
size_t most_shared_bytes;
void (*entry)(void *), *entry_closure;

struct Statistics {
    ~Statistics() {
        if (getenv("EMULATOR_STATISTICS")) fprintf(stderr, "barriers %ld shared %zu\n", barriers, most_shared_bytes);
    }
} statistics;

// Unlike swapcontext, this leaves AddressSanitizer's view of the stacks alone, and makes no system call.
__attribute__((noinline, no_sanitize("address"))) void jump(Place to) { __builtin_longjmp(to, 1); }
__attribute__((noinline, no_sanitize("address"))) void leave(Place from, Place to, ucontext_t *fresh = nullptr) {
    if (__builtin_setjmp(from)) return;
    if (fresh) setcontext(fresh);
    jump(to);
}

void start() {
    entry(entry_closure);
    current->site = LEFT;
    leave(current->place, scheduler);
}

void run_block(unsigned threads, bool reverse) {
    for (Fiber *fiber = fibers; fiber < fibers + threads; ++fiber) {
        getcontext(&fiber->context);
        fiber->context.uc_stack = {fiber->stack, 0, sizeof fiber->stack};
        makecontext(&fiber->context, start, 0);
    }
    for (bool first = true;; first = false, ++barriers) {
        for (unsigned turn = 0; turn < threads; ++turn) {
            const unsigned rank = reverse ? threads - 1 - turn : turn;
            threadIdx = {rank % blockDim.x, rank / blockDim.x % blockDim.y, rank / blockDim.x / blockDim.y};
            current = &fibers[rank];
            leave(scheduler, current->place, first ? &current->context : nullptr);
        }
        votes = 0;
        for (unsigned rank = 0; rank < threads; ++rank) {
            votes += fibers[rank].vote;
            if (fibers[rank].site == fibers[0].site) continue;
            fprintf(stderr, "divergent barrier: thread %u of block %u\n", rank, blockIdx.x);
            exit(3);
        }
        if (fibers[0].site == LEFT) return;
    }
}
}  // namespace

int barrier(int site, bool vote) {
    current->site = site;
    current->vote = vote;
    leave(current->place, scheduler);
    return votes;
}

void run(dim3 grid, dim3 block, size_t shared_bytes, void (*thread)(void *), void *closure) {
    gridDim = grid, blockDim = block, entry = thread, entry_closure = closure;
    most_shared_bytes = max(most_shared_bytes, shared_bytes);
    for (blockIdx.z = 0; blockIdx.z < grid.z; ++blockIdx.z)
        for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y)
            for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x)
                run_block(block.x * block.y * block.z, getenv("REVERSE_THREADS"));
}
}  // namespace emulator

cudaError_t cudaEventCreate(cudaEvent_t *event) { return cudaMalloc(event, sizeof(double)); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event) {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *event = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
    return cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t stop) {
    *ms = *stop - *start;
    return cudaSuccess;
}

extern "C" const char *__asan_default_options() { return "detect_leaks=0"; }
