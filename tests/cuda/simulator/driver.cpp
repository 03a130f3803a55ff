#include <bit>
#include <cstring>
#include <memory>

#include "machine.h"

using namespace simulator;

struct CUctx_st {
  int device;
};
struct CUevent_st {
  CUstream stream = nullptr;
  size_t count = 0;
};
struct CUgraph_st {
  std::vector<Work> work;
};
struct CUgraphExec_st {
  std::shared_ptr<const std::vector<Work>> work;
};

namespace {

constexpr size_t kMemory = size_t{16} << 30;

int device_count() { return fails_at("device") ? 0 : 2; }

CUresult serve(const Work& body) { return simulator::serve(CUDA_ERROR_INVALID_VALUE, body); }

void* reach(CUdeviceptr address, size_t bytes) {
  return simulator::reach(current_device(), std::bit_cast<void*>(address), bytes);
}

void enqueue_copy(void* to, const void* from, size_t bytes, CUstream stream) {
  require(static_cast<std::byte*>(to) + bytes <= from || static_cast<const std::byte*>(from) + bytes <= to,
          "a copy overlaps itself");
  stream->enqueue([=] { std::memcpy(to, from, bytes); });
}

// What goes wrong in a kernel is reported by whatever next waits.
CUresult wait_for(CUstream stream, size_t count) {
  return simulator::serve(CUDA_ERROR_ILLEGAL_ADDRESS, [&] {
    require(!stream->capture, "a stream is waited for while it is being captured");
    if (stream->finished < count) note("wait");
    stream->finish_until(count);
  });
}

}  // namespace

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_INVALID_VALUE";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult, const char** meaning) {
  *meaning = "simulated";
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) { return device_count() == 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }

CUresult cuDriverGetVersion(int* version) {
  return serve([&] { *version = fails_at("version") ? 11080 : CUDA_VERSION; });
}

CUresult cuDeviceGetCount(int* count) {
  return serve([&] { *count = device_count(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return serve([&] {
    require(ordinal >= 0 && ordinal < device_count(), "there is no such device");
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  return serve([&] { std::snprintf(name, length, "Simulated GPU"); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return serve([&] { *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return serve([&] { *context = new CUctx_st{device}; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  contexts().push_back(context->device);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  return serve([&] {
    current_device();
    contexts().pop_back();
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (bytes > kMemory) return CUDA_ERROR_OUT_OF_MEMORY;
  return serve([&] {
    note("allocate");
    *address = std::bit_cast<CUdeviceptr>(allocate(Memory::Device, bytes));
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return serve([&] { release(std::bit_cast<void*>(address)); });
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  return serve(
      [&] { *address = allocate((flags & CU_MEMHOSTALLOC_DEVICEMAP) != 0 ? Memory::Mapped : Memory::Pinned, bytes); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* mapped, unsigned) {
  return serve([&] { *address = std::bit_cast<CUdeviceptr>(device_address_of(mapped)); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return serve([&] {
    require(is_pinned(from, bytes), "an upload from pageable memory would not overlap other work");
    note("upload");
    enqueue_copy(reach(to, bytes), from, bytes, stream);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return serve([&] {
    require(is_pinned(to, bytes), "a download to pageable memory would not overlap other work");
    note("download");
    enqueue_copy(to, reach(from, bytes), bytes, stream);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return serve([&] { enqueue_copy(reach(to, bytes), reach(from, bytes), bytes, stream); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return serve([&] { *stream = &CUstream_st::create(); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  const std::scoped_lock lock(machine_mutex());
  return wait_for(stream, stream->enqueued());
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return serve([&] { *event = new CUevent_st; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return serve([&] {
    require(!stream->capture, "events are not simulated within a capture");
    *event = {stream, stream->enqueued()};
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return event->stream == nullptr ? CUDA_SUCCESS : wait_for(event->stream, event->count);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return serve([&] { stream->enqueue([recorded = *event] { recorded.stream->finish_until(recorded.count); }); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return serve([&] {
    require(!stream->capture, "the stream is being captured already");
    stream->capture.emplace();
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return serve([&] {
    require(stream->capture.has_value(), "the stream is not being captured");
    *graph = new CUgraph_st{std::move(*stream->capture)};
    stream->capture.reset();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return serve([&] {
    require(!fails_at("graph"), "told to fail");
    *executable = new CUgraphExec_st{std::make_shared<const std::vector<Work>>(graph->work)};
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return serve([&] {
    note("graph");
    stream->enqueue([all = executable->work] {
      for (const Work& work : *all) work();
    });
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return serve([&] { delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return serve([&] { delete executable; });
}
