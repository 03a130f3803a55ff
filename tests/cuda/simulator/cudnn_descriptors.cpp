#include <algorithm>

#include "descriptor.h"

// cuDNN's graph interface. With BURNISH_SIMULATOR_REAL_CUDNN, each descriptor also goes to the real library, which can
// choose and compile an engine for a GPU that is only described to it. Its answers are then the simulator's.
using namespace simulator;

namespace {

constexpr int64_t kGraphWorkspace = 2000;

// From NVIDIA's data sheet and programming guide.
constexpr std::string_view kH100 = R"({"deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "driverVer": 13000,
  "multiProcessorCount": 132, "warpSize": 32, "totalGlobalMem": 85000000000, "l2CacheSize": 52428800,
  "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448, "reservedSharedMemoryPerBlock": 1024,
  "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024,
  "maxThreadsPerSM": 2048, "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
  "smClockRateKHz": 1980000, "memClockRateKHz": 2619000, "supportCoopLaunch": 1, "pciDeviceId": 0, "isTccDriver": 0,
  "cudaDeviceId": 0})";

#define REAL(name) reinterpret_cast<decltype(&(name))>(real_function("libcudnn.so", #name))

void require_success(cudnnStatus_t status) {
  require(status == CUDNN_STATUS_SUCCESS, "the real cuDNN gave status " + std::to_string(status));
}

void describe_gpu(cudnnBackendDescriptor_t twin, cudnnBackendAttributeName_t name) {
  static const cudnnBackendDescriptor_t gpu = [] {
    real_function("stubs/libcuda.so", "cuInit");  // cuDNN compiles nothing unless it finds a driver, if only a stub
    cudnnBackendDescriptor_t made = nullptr;
    require_success(REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &made));
    require_success(REAL(cudnnBackendSetAttribute)(made, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                                   kH100.size(), kH100.data()));
    require_success(REAL(cudnnBackendFinalize)(made));
    return made;
  }();
  require_success(
      REAL(cudnnBackendSetAttribute)(twin, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<const void*>(&gpu)));
}

std::vector<cudnnBackendDescriptor_t> twins_of(const void* descriptors, int64_t count) {
  std::vector<cudnnBackendDescriptor_t> twins(count);
  for (int64_t i = 0; i < count; ++i) twins[i] = static_cast<Descriptor* const*>(descriptors)[i]->twin;
  return twins;
}

size_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  const bool is_long = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ||
                       type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return is_long ? 8 : 4;
}

// The first engine uses atomics, the second cannot do the work, and the third is the one to take.
int64_t engine_of(const Descriptor& descriptor) { return descriptor.one<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX); }

int64_t answer(const Descriptor& descriptor, cudnnBackendAttributeName_t name, void* values) {
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) return 3;
  if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    *static_cast<cudnnBackendNumericalNote_t*>(values) =
        engine_of(descriptor) == 0 ? CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC : CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
  } else if (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    *static_cast<int64_t*>(values) = kGraphWorkspace;
  } else {
    require(name == CUDNN_ATTR_ENGINECFG_ENGINE, "that attribute is not simulated");
  }
  return 1;
}

cudnnStatus_t serve(const Work& body) { return simulator::serve(CUDNN_STATUS_BAD_PARAM, body); }

}  // namespace

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* made) {
  return serve([&] {
    auto* descriptor = new Descriptor{type};
    *made = descriptor;
    if (!setting("BURNISH_SIMULATOR_REAL_CUDNN").empty())
      require_success(REAL(cudnnBackendCreateDescriptor)(type, &descriptor->twin));
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  return serve([&] {
    const auto* descriptor = static_cast<Descriptor*>(handle);
    if (descriptor->twin != nullptr) REAL(cudnnBackendDestroyDescriptor)(descriptor->twin);
    delete descriptor;
  });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  return serve([&] {
    Descriptor& descriptor = *static_cast<Descriptor*>(handle);
    require(!descriptor.is_final, "a descriptor is changed after it was finalized");
    descriptor.attributes[name].assign(static_cast<const char*>(values), count * size_of(type));
    if (descriptor.twin == nullptr || type == CUDNN_TYPE_HANDLE) return;
    const auto twins = twins_of(values, type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? count : 0);
    require_success(REAL(cudnnBackendSetAttribute)(descriptor.twin, name, type, count,
                                                   twins.empty() ? values : static_cast<const void*>(twins.data())));
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  cudnnStatus_t verdict = CUDNN_STATUS_SUCCESS;
  const cudnnStatus_t status = serve([&] {
    Descriptor& descriptor = *static_cast<Descriptor*>(handle);
    const bool is_plan = descriptor.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    descriptor.is_final = true;
    if (descriptor.twin != nullptr) {
      if (is_plan) describe_gpu(descriptor.twin, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
      if (descriptor.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        describe_gpu(descriptor.twin, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
      verdict = REAL(cudnnBackendFinalize)(descriptor.twin);
      // It has compiled a kernel by then, which the stub cannot load.
      if (is_plan && verdict == CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER) verdict = CUDNN_STATUS_SUCCESS;
    } else if (is_plan) {
      const int64_t engine = engine_of(descriptor.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
      require(engine != 0, "that engine does not give the same bits each time");
      if (engine == 1 || fails_at("algorithms")) verdict = CUDNN_STATUS_NOT_SUPPORTED;
    }
  });
  return status != CUDNN_STATUS_SUCCESS ? status : verdict;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t wanted, int64_t* count, void* values) {
  return serve([&] {
    const Descriptor& descriptor = *static_cast<Descriptor*>(handle);
    require(descriptor.is_final, "a descriptor is read before it was finalized");
    const bool gives_descriptors = type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
    auto twins = twins_of(values, gives_descriptors ? wanted : 0);
    if (descriptor.twin != nullptr && name != CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
      require_success(REAL(cudnnBackendGetAttribute)(descriptor.twin, name, type, wanted, count,
                                                     gives_descriptors ? static_cast<void*>(twins.data()) : values));
    } else {
      *count = answer(descriptor, name, values);
    }
    // A configuration and its engine know their graph, and their place in the heuristic's list.
    for (int64_t i = 0; gives_descriptors && i < std::min(wanted, *count); ++i) {
      Descriptor& result = *static_cast<Descriptor**>(values)[i];
      result.attributes = descriptor.attributes;
      result.attributes.emplace(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, std::string(reinterpret_cast<char*>(&i), sizeof i));
      result.is_final = true;
    }
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
  return serve([&] {
    const Descriptor& variant_pack = *static_cast<Descriptor*>(pack);
    const Descriptor& configuration = static_cast<Descriptor*>(plan)->part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    void* workspace = variant_pack.one<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
    auto* scribbled = reach_elements<char>(handle->device, workspace, kGraphWorkspace, 16);
    const Work work =
        bind_graph(handle->device, configuration.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH), variant_pack);
    note("cudnn");
    if (is_dry()) return;
    handle->stream->enqueue([=] {
      std::fill_n(scribbled, kGraphWorkspace, -1);
      work();
    });
  });
}
