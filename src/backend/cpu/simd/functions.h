#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/elementwise.h"

namespace burnish::cpu::simd {

/// The widest vector, in floats.
constexpr int64_t kMostLanes = 16;

constexpr size_t kMostBlockOperands = 6;

/// Applies a function to `count` elements, a multiple of kMostLanes. A bool is zero or one.
/// There are always kMostBlockOperands pointers, whatever the function reads.
using BlockFunction = void (*)(const float* const* operands, float* result, int64_t count);

/// An expression that has a loop of its own, so that its parts stay in registers.
struct Formula {
  struct Term {
    std::optional<ir::Fn> fn;  // absent for an operand
    std::vector<Term> arguments;
    size_t operand = 0;
    bool is_uniform = false;  // the loop reads only the operand's first element
  };

  Term term;
  BlockFunction function;
};

struct AdamScalars {
  float beta1, beta2, rest1, rest2, epsilon;  // rest = 1 - beta
  float gradient_scale, coupled_decay, retention, step_size, deviation_scale;
};

/// The operands and results of ir::AdamUpdate, in its order.
struct AdamArrays {
  const float* const* before;
  float* const* after;
  const float* const* gradients;
  int64_t replicas;
};

struct FunctionRoutines {
  /// Null for the rare functions that have no vector form.
  BlockFunction (*block_function)(ir::Fn fn);

  /// The larger come first.
  const std::vector<Formula>& (*formulas)();

  void (*adam)(const AdamScalars& scalars, const AdamArrays& arrays, int64_t begin, int64_t end);
};

const FunctionRoutines& function_routines();

}  // namespace burnish::cpu::simd
