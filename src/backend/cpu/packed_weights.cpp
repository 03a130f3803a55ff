#include "backend/cpu/packed_weights.h"

#include <map>
#include <mutex>

#include "core/memory.h"

namespace burnish::cpu {
namespace {

// Holding the source keeps its address, which is part of the key, from being used again.
struct Packed {
  std::shared_ptr<const void> source;
  std::shared_ptr<void> memory;
};

}  // namespace

PackedWeights packed_weights(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                             const std::function<void(const float*, float*)>& pack) {
  static std::mutex mutex;
  static std::map<std::tuple<const void*, Shape, Axes, std::string>, std::weak_ptr<const float>> cache;
  const std::scoped_lock lock(mutex);
  const std::tuple key{operand.constant.get(), operand.layout.shape, operand.layout.strides, format};
  if (PackedWeights known = cache[key].lock()) return known;
  std::erase_if(cache, [](const auto& entry) { return entry.second.expired(); });
  const auto packed = std::make_shared<Packed>(operand.constant, allocate_bytes(floats * sizeof(float)));
  auto* data = static_cast<float*>(packed->memory.get());
  pack(static_cast<const float*>(operand.constant.get()), data);
  PackedWeights result(packed, data);
  cache[key] = result;
  return result;
}

PackedWeights packed_dense_weights(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                                   const std::function<void(const float*, float*)>& pack) {
  return packed_weights(operand, format, floats, [&](const float* source, float* packed) {
    if (operand.layout.is_dense()) return pack(source, packed);
    const Array dense = Array::uninitialized(operand.type());
    StridedCopy(Layout::dense(dense.shape()), operand.layout, sizeof(float))(dense.data(), source);
    pack(dense.data<float>(), packed);
  });
}

}  // namespace burnish::cpu
