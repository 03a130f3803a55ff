#pragma once

#include <functional>
#include <string>

#include "backend/backend.h"

namespace burnish::cpu {

/// A constant operand in a kernel's own format, made once and shared by all plans for as long as one needs it.
/// A `format` must tell apart all the ways to pack one operand.
using PackedWeights = std::shared_ptr<const float>;
using Packer = std::function<void(const float* operand, float* packed)>;

/// `pack` fills `floats` floats from the operand as it lies. Null where memory is short.
PackedWeights packed_weights_if_room(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                                     const Packer& pack);

/// `pack` gets a dense copy. Never null.
PackedWeights packed_dense_weights(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                                   const Packer& pack);

}  // namespace burnish::cpu
