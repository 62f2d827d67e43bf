// CUDA resources that free themselves, and the two ways of timing.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

void check(cudaError_t status);

enum class Kind { PAGEABLE, PINNED, WRITE_COMBINED, DEVICE, MANAGED };

// Filled at once, so that its pages exist, and on the NUMA node that the thread is bound to.
class Buffer {
public:
  Buffer(Kind kind, int gpu, size_t bytes, char fill);
  char *data() const { return data_.get(); }
  // Throws unless both ends hold `fill`.
  void expect(char fill) const;

private:
  std::shared_ptr<char> data_;
  size_t bytes_;
};

class Stream {
public:
  explicit Stream(int gpu);
  operator cudaStream_t() const { return stream_.get(); }
  int gpu() const { return gpu_; }
  void select() const { check(cudaSetDevice(gpu_)); }
  void wait() const;

private:
  int gpu_;
  std::shared_ptr<CUstream_st> stream_;
};

template <typename Work> double host_seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Times asynchronous work on one or more streams by events. A spinning kernel holds the streams
// until all is queued, as in nvbandwidth, so the host's cost of queueing is left out.
class GatedTimer {
public:
  explicit GatedTimer(std::vector<Stream> streams);
  // `enqueue` must have run once before: loading a kernel would wait for the gate.
  double seconds(const std::function<void()> &enqueue);

private:
  using Event = std::shared_ptr<CUevent_st>;
  static Event new_event(const Stream &stream);

  std::vector<Stream> streams_;
  Buffer flag_;
  Event start_;
  std::vector<Event> ends_;
};
