#include "train/step/kept_tokens.h"

#include <algorithm>
#include <bit>

namespace burnish::train {
namespace {

// Each count compiles a plan, so it is rounded up, by at most an eighth.
int64_t kept_count(const Array& real) {
  constexpr int64_t kLeastStep = 16;
  const int64_t needed = 1 + real.size() - std::count(real.data<float>(), real.data<float>() + real.size(), 0.0F);
  const int64_t count = round_up(needed, std::max<int64_t>(kLeastStep, std::bit_ceil<uint64_t>(needed) / 16));
  return 8 * count > 7 * real.size() ? real.size() : count;
}

}  // namespace

KeptTokens KeptTokens::of(const Array& real) {
  const int64_t count = real ? kept_count(real) : 0;
  if (!real || count == real.size())
    return {Array::uninitialized({DType::Int64, {0}}), Array::uninitialized({DType::Int64, {0}})};
  KeptTokens tokens{Array::uninitialized({DType::Int64, {count}}), Array::uninitialized({DType::Int64, {real.size()}})};
  int64_t next = 0;
  for (const bool takes_real : {true, false}) {
    for (int64_t i = 0; i < real.size(); ++i) {
      if ((real.data<float>()[i] != 0) != takes_real) continue;
      if (next < count) tokens.kept.data<int64_t>()[next++] = i;
      tokens.places.data<int64_t>()[i] = next - 1;
    }
  }
  return tokens;
}

double kept_share(const Array& real) {
  return real && real.size() > 0 ? static_cast<double>(kept_count(real)) / static_cast<double>(real.size()) : 1;
}

}  // namespace burnish::train
