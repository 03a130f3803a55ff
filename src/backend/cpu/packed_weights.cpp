#include "backend/cpu/packed_weights.h"

#include <atomic>

#include "core/available_memory.h"
#include "core/errors.h"
#include "core/memory.h"
#include "core/weak_cache.h"

namespace burnish::cpu {
namespace {

std::atomic<size_t> all_packed_bytes{0};

struct Packed {
  Packed(std::shared_ptr<const void> source, size_t bytes)
      : source(std::move(source)), memory(allocate_bytes(bytes)), bytes(bytes) {
    all_packed_bytes += bytes;
  }
  Packed(const Packed&) = delete;
  Packed& operator=(const Packed&) = delete;
  ~Packed() { all_packed_bytes -= bytes; }

  std::shared_ptr<const void> source;  // keeps its address, which is in the key, from being used again
  std::shared_ptr<void> memory;
  size_t bytes;
};

// It is never destroyed, since threads may compile while the process exits.
auto& known_packings = *new WeakCache<const Packed>;

// Copies that only save time leave most of the memory to the rest of a run, which is allocated after them.
bool is_affordable(size_t bytes) { return fits_in_memory(4 * static_cast<double>(all_packed_bytes + bytes)); }

PackedWeights find_or_pack(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                           const Packer& pack, bool is_needed) {
  const std::string key = fmt::format("{} {}{} {}", fmt::ptr(operand.constant.get()), to_string(operand.layout.shape),
                                      to_string(operand.layout.strides), format);
  std::shared_ptr<const Packed> packed = known_packings.find(key);
  if (!packed) {
    const size_t bytes = floats * sizeof(float);
    if (!is_needed && !is_affordable(bytes)) return nullptr;
    const auto made = std::make_shared<const Packed>(operand.constant, bytes);
    pack(static_cast<const float*>(operand.constant.get()), static_cast<float*>(made->memory.get()));
    packed = known_packings.add(key, made);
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
