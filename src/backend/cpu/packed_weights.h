#pragma once

#include <functional>
#include <string>

#include "backend/backend.h"

namespace burnish::cpu {

using PackedWeights = std::shared_ptr<const float>;

/// A constant operand in a kernel's own format, made once and shared by all plans for as long as one needs it.
/// `format` must tell apart all the ways to pack one operand. `pack` fills `floats` floats from the operand as it lies.
PackedWeights packed_weights(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                             const std::function<void(const float* operand, float* packed)>& pack);

/// The same, but `pack` gets a dense copy.
PackedWeights packed_dense_weights(const backend::OperandSpec& operand, const std::string& format, int64_t floats,
                                   const std::function<void(const float* dense, float* packed)>& pack);

}  // namespace burnish::cpu
