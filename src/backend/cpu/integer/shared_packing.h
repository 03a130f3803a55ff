#pragma once

#include <fmt/format.h>

#include "backend/backend.h"
#include "backend/cpu/simd/integer_unit.h"
#include "backend/operands.h"
#include "core/weak_cache.h"

namespace burnish::cpu {

/// What `make` gives for these constant operands, made once and shared by all plans for as long as one needs it.
/// `format` must tell apart all the ways to make a T of them for one unit.
template <class T, class Make>
std::shared_ptr<const T> shared_packing(const std::vector<backend::OperandSpec>& operands,
                                        const simd::IntegerUnit& unit, std::string format, const Make& make) {
  // Holding the operands keeps their addresses, which are in the key, from being used again.
  struct Entry {
    std::vector<backend::OperandSpec> operands;
    T packing;
  };
  // It is never destroyed, since threads may compile while the process exits.
  static auto& known = *new WeakCache<const Entry>;
  std::string key = fmt::format("{} {}", fmt::ptr(&unit), std::move(format));
  for (const backend::OperandSpec& operand : operands) {
    key += fmt::format(" {}{}", to_string(operand.type()), to_string(operand.layout.strides));
    // Each plan makes its small constants anew.
    constexpr int64_t kComparedElements = 4096;
    const auto [lowest, end] = backend::span_of(operand.layout);
    const auto* bytes = static_cast<const char*>(operand.constant.get());
    const auto size = static_cast<int64_t>(size_of(operand.dtype));
    key += end - lowest > kComparedElements ? fmt::format("@{}", fmt::ptr(operand.constant.get()))
                                            : std::string(bytes + lowest * size, bytes + end * size);
  }
  std::shared_ptr<const Entry> entry = known.find(key);
  if (!entry) entry = known.add(key, std::make_shared<const Entry>(operands, make()));
  return {entry, &entry->packing};
}

}  // namespace burnish::cpu
