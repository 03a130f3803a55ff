#include "backend/cpu/packed_weights.h"

#include <map>
#include <mutex>

#include "core/available_memory.h"
#include "core/memory.h"

namespace burnish::cpu {
namespace {

// Holding the source keeps its address, which is part of the key, from being used again.
struct Packed {
  std::shared_ptr<const void> source;
  std::shared_ptr<void> memory;
  size_t bytes;
};

// Copies that only save time leave most of the memory to the rest of a run, which is allocated after them.
bool is_affordable(size_t all_packed_bytes) { return fits_in_memory(4 * static_cast<double>(all_packed_bytes)); }

PackedWeights find_or_pack(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                           const Packer& pack, bool is_needed) {
  static std::mutex mutex;
  static std::map<std::tuple<const void*, Shape, Axes, std::string>, std::weak_ptr<const Packed>> cache;
  const std::scoped_lock lock(mutex);
  const std::tuple key{operand.constant.get(), operand.layout.shape, operand.layout.strides, format};
  std::shared_ptr<const Packed> packed = cache[key].lock();
  if (!packed) {
    const size_t bytes = floats * sizeof(float);
    size_t held = 0;
    std::erase_if(cache, [&](const auto& entry) {
      const auto other = entry.second.lock();
      held += other ? other->bytes : 0;
      return !other;
    });
    if (!is_needed && !is_affordable(held + bytes)) return nullptr;
    packed = std::make_shared<Packed>(operand.constant, allocate_bytes(bytes), bytes);
    pack(static_cast<const float*>(operand.constant.get()), static_cast<float*>(packed->memory.get()));
    cache[key] = packed;
  }
  return {packed, static_cast<const float*>(packed->memory.get())};
}

}  // namespace

PackedWeights packed_weights_if_room(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                                     const Packer& pack) {
  return find_or_pack(operand, format, floats, pack, false);
}

PackedWeights packed_dense_weights(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                                   const Packer& pack) {
  const auto densify_and_pack = [&](const float* source, float* packed) {
    if (operand.layout.is_dense()) return pack(source, packed);
    const Array dense = Array::uninitialized(operand.type());
    StridedCopy(Layout::dense(dense.shape()), operand.layout, sizeof(float))(dense.data(), source);
    pack(dense.data<float>(), packed);
  };
  return find_or_pack(operand, format, floats, densify_and_pack, true);
}

}  // namespace burnish::cpu
