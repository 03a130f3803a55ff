#pragma once

#include "core/array.h"

namespace burnish::train {

/// The arrays of a compile::TokenPacking.
struct KeptTokens {
  Array kept, places;

  /// For `real` [sequences, length], which is zero at padding. Both are empty if too little is padding to be worth it.
  static KeptTokens of(const Array& real);
};

/// How much of a batch is computed, from 0 to 1.
double kept_share(const Array& real);

}  // namespace burnish::train
