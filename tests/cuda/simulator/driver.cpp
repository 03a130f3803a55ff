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
  float milliseconds = 0;
  bool has_clock = false;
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
  return serve_driver([&] {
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

// The real NVRTC asks whatever has the driver's name for its private functions. A table starts with its size.
CUresult cuGetExportTable(const void** table, const CUuuid*) {
  static const size_t empty = 0;
  *table = &empty;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  return serve_driver([&] { *version = fails_at("version") ? 11080 : CUDA_VERSION; });
}

CUresult cuDeviceGetCount(int* count) {
  return serve_driver([&] { *count = device_count(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return serve_driver([&] {
    require(ordinal >= 0 && ordinal < device_count(), "there is no such device");
    *device = ordinal;
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  return serve_driver([&] { std::snprintf(name, length, "Simulated GPU"); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return serve_driver([&] { *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return serve_driver([&] { *context = new CUctx_st{device}; });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  contexts().push_back(context->device);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  return serve(CUDA_ERROR_INVALID_VALUE, [&] {
    current_device();
    contexts().pop_back();
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (bytes > kMemory) return CUDA_ERROR_OUT_OF_MEMORY;
  return serve_driver([&] {
    note("allocate");
    *address = std::bit_cast<CUdeviceptr>(allocate(Memory::Device, bytes));
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return serve_driver([&] { release(std::bit_cast<void*>(address)); });
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned flags) {
  return serve_driver(
      [&] { *address = allocate((flags & CU_MEMHOSTALLOC_DEVICEMAP) != 0 ? Memory::Mapped : Memory::Pinned, bytes); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* mapped, unsigned) {
  return serve_driver([&] { *address = std::bit_cast<CUdeviceptr>(device_address_of(mapped)); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return serve_driver([&] {
    require(is_pinned(from, bytes), "an upload from pageable memory would not overlap other work");
    note("upload");
    enqueue_copy(reach(to, bytes), from, bytes, stream);
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return serve_driver([&] {
    require(is_pinned(to, bytes), "a download to pageable memory would not overlap other work");
    note("download");
    enqueue_copy(to, reach(from, bytes), bytes, stream);
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return serve_driver([&] { enqueue_copy(reach(to, bytes), reach(from, bytes), bytes, stream); });
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return serve_driver([&] { *stream = &CUstream_st::create(); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  const std::scoped_lock lock(machine_mutex());
  return wait_for(stream, stream->enqueued());
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return serve_driver([&] { *event = new CUevent_st{.has_clock = (flags & CU_EVENT_DISABLE_TIMING) == 0}; });
}

CUresult cuEventDestroy(CUevent event) {
  return serve_driver([&] { delete event; });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return serve_driver([&] {
    for (CUevent event : {start, end}) {
      require(event->has_clock && event->stream != nullptr && event->stream->finished >= event->count,
              "an event is timed that has no clock, or has not happened");
    }
    *milliseconds = end->milliseconds - start->milliseconds;
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return serve_driver([&] {
    require(!stream->capture, "events are not simulated within a capture");
    *event = {stream, stream->enqueued(), stream->milliseconds, event->has_clock};
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return event->stream == nullptr ? CUDA_SUCCESS : wait_for(event->stream, event->count);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  return serve_driver([&] { stream->enqueue([recorded = *event] { recorded.stream->finish_until(recorded.count); }); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
  return serve_driver([&] {
    require(!stream->capture, "the stream is being captured already");
    stream->capture.emplace();
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return serve_driver([&] {
    require(stream->capture.has_value(), "the stream is not being captured");
    *graph = new CUgraph_st{std::move(*stream->capture)};
    stream->capture.reset();
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  return serve_driver([&] {
    require(!fails_at("graph"), "told to fail");
    *executable = new CUgraphExec_st{std::make_shared<const std::vector<Work>>(graph->work)};
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  return serve_driver([&] {
    note("graph");
    stream->enqueue([all = executable->work] {
      for (const Work& work : *all) work();
    });
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return serve_driver([&] { delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return serve_driver([&] { delete executable; });
}
