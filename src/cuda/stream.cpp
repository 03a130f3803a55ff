#include "cuda/stream.h"

#include "cuda/libraries.h"

namespace burnish::cuda {

DriverStream::DriverStream(int ordinal) : queue_{ordinal, nullptr, nullptr} {
  CUdevice device = 0;
  driver().cuDeviceGet(&device, ordinal);
  std::array<char, 256> name{};
  driver().cuDeviceGetName(name.data(), name.size(), device);
  model_ = name.data();
  for (const auto part : {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR}) {
    int digit = 0;
    driver().cuDeviceGetAttribute(&digit, part, device);
    architecture_ = 10 * architecture_ + digit;
  }
  driver().cuDevicePrimaryCtxRetain(&queue_.context, device);
  const InContext scope(queue_.context);
  driver().cuStreamCreate(&queue_.stream, CU_STREAM_NON_BLOCKING);
  transfers_.emplace(queue_.stream);
}

void* DriverStream::allocate(size_t bytes) {
  const InContext scope(queue_.context);
  CUdeviceptr block = 0;
  const CUresult status = driver().cuMemAlloc.attempt(&block, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  driver().cuMemAlloc.check(status);
  return pointer_to(block);
}

void DriverStream::release(void* block) {
  const InContext scope(queue_.context);
  driver().cuMemFree(number_of(block));
}

MappedMemory DriverStream::allocate_mapped(size_t bytes) {
  const InContext scope(queue_.context);
  void* on_host = nullptr;
  CUdeviceptr on_device = 0;
  driver().cuMemHostAlloc(&on_host, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
  driver().cuMemHostGetDevicePointer(&on_device, on_host, 0);
  return {on_host, pointer_to(on_device)};
}

void DriverStream::upload(void* to, const void* from, size_t bytes) {
  const InContext scope(queue_.context);
  transfers_->upload(to, from, bytes);
}

void DriverStream::copy(void* to, const void* from, size_t bytes) {
  const InContext scope(queue_.context);
  driver().cuMemcpyDtoDAsync(number_of(to), number_of(from), bytes, queue_.stream);
}

void DriverStream::download(void* to, const void* from, size_t bytes) {
  const InContext scope(queue_.context);
  transfers_->download(to, from, bytes);
}

void DriverStream::synchronize() {
  const InContext scope(queue_.context);
  driver().cuStreamSynchronize(queue_.stream);
}

// The relaxed mode lets other threads, and the libraries, allocate meanwhile.
std::function<void()> DriverStream::record(const std::function<void()>& work) {
  const InContext scope(queue_.context);
  driver().cuStreamBeginCapture(queue_.stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  std::string failure;
  try {
    work();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  CUgraph captured = nullptr;
  CUresult status = driver().cuStreamEndCapture.attempt(queue_.stream, &captured);
  const Owned<CUgraph> graph(captured, driver().cuGraphDestroy.attempt);
  CUgraphExec made = nullptr;
  if (status == CUDA_SUCCESS && failure.empty())
    status = driver().cuGraphInstantiateWithFlags.attempt(&made, captured, 0);
  if (made == nullptr) {
    fail("a CUDA graph could not be recorded; BURNISH_CUDA_NO_GRAPHS=1 does without: {}",
         failure.empty() ? driver().describe(status) : failure);
  }
  // The driver frees one that is still running when it ends.
  const std::shared_ptr<CUgraphExec_st> executable(made, driver().cuGraphExecDestroy.attempt);
  return [executable, queue = queue_] {
    const InContext replaying(queue.context);
    driver().cuGraphLaunch(executable.get(), queue.stream);
  };
}

double DriverStream::seconds_of(const std::function<void()>& work) {
  const InContext scope(queue_.context);
  const auto mark = [&] {
    auto event = create<CUevent>(driver().cuEventCreate, driver().cuEventDestroy, CU_EVENT_DEFAULT);
    driver().cuEventRecord(event.get(), queue_.stream);
    return event;
  };
  const auto start = mark();
  work();
  const auto end = mark();
  driver().cuEventSynchronize(end.get());
  float milliseconds = 0;
  driver().cuEventElapsedTime(&milliseconds, start.get(), end.get());
  return milliseconds / 1e3;
}

void* DriverStream::load(const std::string& image) {
  const InContext scope(queue_.context);
  CUmodule module = nullptr;
  driver().cuModuleLoadData(&module, image.data());
  return module;
}

void* DriverStream::find_kernel(void* loaded, const std::string& name) {
  const InContext scope(queue_.context);
  CUfunction function = nullptr;
  driver().cuModuleGetFunction(&function, static_cast<CUmodule>(loaded), name.c_str());
  return function;
}

void DriverStream::launch(void* kernel, unsigned blocks, unsigned threads, void** parameters) {
  const InContext scope(queue_.context);
  driver().cuLaunchKernel(static_cast<CUfunction>(kernel), blocks, 1, 1, threads, 1, 1, 0, queue_.stream, parameters,
                          nullptr);
}

Planned DriverStream::plan(const ProductCall& call) { return plan_with_cublas(queue_, cublas_, call); }
Planned DriverStream::plan(const ConvolutionCall& call) { return plan_with_cudnn(queue_, cudnn_, call); }

Planned DriverStream::plan(const AttentionCall& call) {
  const auto known = attentions_.find(call);
  return known != attentions_.end() ? known->second : attentions_[call] = plan_with_cudnn(queue_, cudnn_, call);
}

std::string DriverStream::convolution_library() { return cudnn_version(); }

}  // namespace burnish::cuda
