#include "cuda/libraries.h"
#include "cuda/stream.h"

namespace burnish::cuda {
namespace {

class DriverServices final : public Services {
 public:
  DriverServices() {
    int version = 0;
    const CUresult status = driver().cuInit.attempt(0);
    if (status == CUDA_ERROR_NO_DEVICE) return;
    if (status != CUDA_SUCCESS) {
      reject("the NVIDIA driver does not start: {}; check nvidia-smi, or use the device cpu",
             driver().describe(status));
    }
    driver().cuDriverGetVersion(&version);
    if (version / 1000 < CUDA_VERSION / 1000) {
      reject("the NVIDIA driver is for CUDA {}, and this build for CUDA {}; update it, or use the device cpu",
             version / 1000, CUDA_VERSION / 1000);
    }
    driver().cuDeviceGetCount(&device_count_);
  }

  int device_count() override { return device_count_; }
  Stream& open(int ordinal) override { return *new DriverStream(ordinal); }
  std::string compiler() override { return nvrtc_version(); }
  std::string compile(const std::string& source, int architecture) override {
    return compile_with_nvrtc(source, architecture);
  }

  void all_reduce(const std::vector<Stream*>& streams, const std::vector<Summand>& summands) override {
    std::vector<Queue> queues;
    queues.reserve(streams.size());
    for (Stream* stream : streams) queues.push_back(static_cast<DriverStream*>(stream)->queue());
    all_reduce_with_nccl(queues, summands);
  }

 private:
  int device_count_ = 0;
};

}  // namespace

extern "C" BURNISH_API Services* burnish_cuda_services(int version) {
  return version == kServicesVersion ? new DriverServices : nullptr;
}

}  // namespace burnish::cuda
