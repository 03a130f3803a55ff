#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

// What the module libburnish_cuda.so does for the library. Only the module sees NVIDIA's headers, and it knows nothing
// of graphs. Failures are thrown as Error, and a missing driver, device or library as InputError.
namespace burnish::cuda {

/// Raise it with every change to this file.
constexpr int kServicesVersion = 3;

/// Of a library call's operands: float32, float32 that may be rounded to TF32, or stored in bfloat16. Sums are always
/// float32.
enum class Precision : uint8_t { Float32, TensorFloat32, BFloat16 };

/// result[batch, m, n] = a[batch, m, k] b[batch, k, n] + bias[n] + addend[batch, m, n].
/// The tensors of a launch are a, b, bias, addend and the result. The bias and the addend may be null.
struct ProductCall {
  /// Row-major with `leading` elements from one row to the next, or column-major with as many between columns.
  struct Matrix {
    bool is_column_major;
    int64_t leading, batch_stride;
    uint32_t alignment;
  };

  int64_t batch, m, n, k;
  Matrix a, b;
  uint32_t bias_alignment, addend_alignment;  // zero where there is none
  uint32_t result_alignment;
  int64_t result_batch_stride;  // the addend's too. Each matrix of both is dense.
  Precision precision;
  bool gives_bfloat16;  // and then the bias and the addend are too
};

/// One of x[batch, spatial..., in], w[out, window..., in / groups] and y[batch, spatial..., out] from the other two,
/// all dense, of one type and aligned to 16 bytes. The tensors of a launch are (x, w, y), (y, w, x) or (x, y, w).
struct ConvolutionCall {
  enum class Result : uint8_t { Y, X, W };

  Result result;
  std::vector<int> x, w, y;
  std::vector<int> pads, strides, dilations;  // of two or three spatial axes, each padded alike at both ends
  int groups;
  Precision precision;

  /// In memory, each tensor's last axis comes second.
  bool is_channels_first;

  /// An earlier call's choice, or negative. With none, `measures` times the algorithms instead of trusting estimates.
  int algorithm;
  bool measures;
};

/// y = softmax(scale q k' + mask) v for each head, over dense bfloat16 tensors that are aligned to 16 bytes:
/// q[batch, queries, heads, depth], k[batch, keys, heads, depth], v[batch, keys, heads, value_depth],
/// mask[mask_batch, mask_heads, queries, keys] and y[batch, queries, heads, value_depth]. Each row's log-sum-exp is
/// float32 [batch, heads, queries].
/// The tensors of a launch are q, k, v, the mask if there is one, y and the log-sum-exp. Going backward, the gradients
/// of y, q, k and v follow.
struct AttentionCall {
  int64_t batch, heads, queries, keys, depth, value_depth;
  int64_t mask_batch, mask_heads;  // zero where there is none
  float scale;
  bool is_backward;

  auto operator<=>(const AttentionCall&) const = default;
};

class LibraryCall {
 public:
  static constexpr size_t kWorkspaceAlignment = 256;

  virtual ~LibraryCall() = default;
  virtual size_t workspace_bytes() const = 0;
  virtual int algorithm() const { return 0; }
  virtual void launch(void* const* tensors, void* workspace) = 0;
};

/// A call, or else why the library declines it. A call gives the same bits every time.
struct Planned {
  std::shared_ptr<LibraryCall> call;
  std::string refusal;
};

/// Host memory that kernels can write.
struct MappedMemory {
  void* on_host;
  void* on_device;
};

/// One GPU and its stream. Only one thread may be in it, or in one of its library calls, at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  /// 90 for sm_90.
  virtual int architecture() const = 0;
  virtual std::string model() const = 0;

  /// Null if the memory is full.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* block) = 0;
  virtual MappedMemory allocate_mapped(size_t bytes) = 0;

  // As in Device.
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void synchronize() = 0;
  virtual std::function<void()> record(const std::function<void()>& work) = 0;

  /// The GPU's time for the launches that `work` makes. Waits for them.
  virtual double seconds_of(const std::function<void()>& work) = 0;

  /// What is loaded stays loaded.
  virtual void* load(const std::string& image) = 0;
  virtual void* find_kernel(void* loaded, const std::string& name) = 0;
  virtual void launch(void* kernel, unsigned blocks, unsigned threads, void** parameters) = 0;

  virtual Planned plan(const ProductCall& call) = 0;
  virtual Planned plan(const ConvolutionCall& call) = 0;
  virtual Planned plan(const AttentionCall& call) = 0;
  virtual std::string convolution_library() = 0;
};

/// One tensor to be summed in place, with a pointer for each GPU.
struct Summand {
  std::vector<void*> pointers;
  size_t count;
  bool is_double;
};

class Services {
 public:
  virtual ~Services() = default;
  virtual int device_count() = 0;

  /// Makes the stream of a GPU. Call it once for each.
  virtual Stream& open(int ordinal) = 0;

  /// The compiler's name and version.
  virtual std::string compiler() = 0;
  virtual std::string compile(const std::string& source, int architecture) = 0;

  virtual void all_reduce(const std::vector<Stream*>& streams, const std::vector<Summand>& summands) = 0;
};

/// The module's one export, burnish_cuda_services. Null if it was built for another version.
using ServicesEntry = Services* (*)(int version);

}  // namespace burnish::cuda
