#include "resources.hpp"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "kernels.hpp"

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

Buffer::Buffer(Kind kind, int gpu, size_t bytes, char fill) : bytes_(bytes) {
  check(cudaSetDevice(gpu));
  void *memory = nullptr;
  std::function<void(void *)> release = cudaFree;
  if (kind == Kind::DEVICE) {
    check(cudaMalloc(&memory, bytes));
  } else if (kind == Kind::MANAGED) {
    check(cudaMallocManaged(&memory, bytes));
  } else if (kind == Kind::PAGEABLE) {
    if (posix_memalign(&memory, 4096, bytes)) throw std::runtime_error("out of host memory");
    release = [](void *pages) { std::free(pages); };
  } else {
    const unsigned combined = kind == Kind::WRITE_COMBINED ? cudaHostAllocWriteCombined : 0;
    check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped | combined));
    release = cudaFreeHost;
  }
  data_.reset(static_cast<char *>(memory), release);
  if (kind != Kind::DEVICE) {
    std::memset(memory, fill, bytes);
    return;
  }
  check(cudaMemset(memory, fill, bytes));
  check(cudaDeviceSynchronize());
}

void Buffer::expect(char fill) const {
  for (size_t offset : {size_t(0), bytes_ - 1}) {
    char found;
    check(cudaMemcpy(&found, data() + offset, 1, cudaMemcpyDefault));
    if (found != fill) throw std::runtime_error("the data did not arrive");
  }
}

Stream::Stream(int gpu) : gpu_(gpu) {
  select();
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  stream_.reset(stream, cudaStreamDestroy);
}

void Stream::wait() const {
  check(cudaGetLastError());
  check(cudaStreamSynchronize(*this));
}

GatedTimer::GatedTimer(std::vector<Stream> streams)
    : streams_(std::move(streams)), flag_(Kind::PINNED, streams_[0].gpu(), sizeof(int), 0),
      start_(new_event(streams_[0])) {
  for (const Stream &stream : streams_) ends_.push_back(new_event(stream));
}

GatedTimer::Event GatedTimer::new_event(const Stream &stream) {
  stream.select();
  cudaEvent_t event;
  check(cudaEventCreate(&event));
  return Event(event, cudaEventDestroy);
}

// The first stream starts the others and waits for them: events of two GPUs can't be subtracted.
double GatedTimer::seconds(const std::function<void()> &enqueue) {
  const Stream &first = streams_[0];
  auto *open = reinterpret_cast<volatile int *>(flag_.data());
  *open = 0;
  first.select();
  launch_gate(first, open);
  check(cudaEventRecord(start_.get(), first));
  for (size_t i = 1; i < streams_.size(); ++i) check(cudaStreamWaitEvent(streams_[i], start_.get()));
  enqueue();
  for (size_t i = 1; i < streams_.size(); ++i) {
    check(cudaEventRecord(ends_[i].get(), streams_[i]));
    check(cudaStreamWaitEvent(first, ends_[i].get()));
  }
  check(cudaEventRecord(ends_[0].get(), first));
  *open = 1;
  first.wait();
  float milliseconds;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), ends_[0].get()));
  return milliseconds / 1e3;
}
