#pragma once

#include <map>
#include <optional>

#include "backend/cuda/services.h"
#include "cuda/transfers.h"

namespace burnish::cuda {

/// It uses the GPU's primary context, as the other libraries and PyTorch do, and lasts as long as the process.
class DriverStream final : public Stream {
 public:
  explicit DriverStream(int ordinal);

  const Queue& queue() const { return queue_; }

  int architecture() const override { return architecture_; }
  std::string model() const override { return model_; }
  void* allocate(size_t bytes) override;
  void release(void* block) override;
  MappedMemory allocate_mapped(size_t bytes) override;
  void upload(void* to, const void* from, size_t bytes) override;
  void copy(void* to, const void* from, size_t bytes) override;
  void download(void* to, const void* from, size_t bytes) override;
  void synchronize() override;
  std::function<void()> record(const std::function<void()>& work) override;
  double seconds_of(const std::function<void()>& work) override;
  void* load(const std::string& image) override;
  void* find_kernel(void* loaded, const std::string& name) override;
  void launch(void* kernel, unsigned blocks, unsigned threads, void** parameters) override;
  Planned plan(const ProductCall& call) override;
  Planned plan(const ConvolutionCall& call) override;
  Planned plan(const AttentionCall& call) override;
  std::string convolution_library() override;

 private:
  Queue queue_;
  int architecture_ = 0;
  std::string model_;
  std::optional<Transfers> transfers_;
  void* cublas_ = nullptr;
  void* cudnn_ = nullptr;
  std::map<AttentionCall, Planned> attentions_;  // cuDNN compiles each, which takes about a second
};

}  // namespace burnish::cuda
