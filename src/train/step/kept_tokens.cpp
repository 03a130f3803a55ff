#include "train/step/kept_tokens.h"

#include <algorithm>
#include <bit>

#include "compile/pack_tokens.h"

namespace burnish::train {
namespace {

int64_t kept_count(const Array& real) {
  const int64_t needed = 1 + real.size() - std::count(real.data<float>(), real.data<float>() + real.size(), 0.0F);
  const int64_t count = rounded_token_count(needed);
  return 8 * count > 7 * real.size() ? real.size() : count;
}

// The arrays of a compile::TokenPacking. Both are empty if too little is padding to be worth it.
Arrays packing_of(const Array& real) {
  const int64_t count = real ? kept_count(real) : 0;
  if (!real || count == real.size())
    return {Array::uninitialized({DType::Int64, {0}}), Array::uninitialized({DType::Int64, {0}})};
  const Array kept = Array::uninitialized({DType::Int64, {count}});
  const Array places = Array::uninitialized({DType::Int64, {real.size()}});
  int64_t next = 0;
  for (const bool takes_real : {true, false}) {
    for (int64_t i = 0; i < real.size(); ++i) {
      if ((real.data<float>()[i] != 0) != takes_real) continue;
      if (next < count) kept.data<int64_t>()[next++] = i;
      places.data<int64_t>()[i] = next - 1;
    }
  }
  return {kept, places};
}

// Absent if this batch does not say where that input is padded.
Array real_tokens_in(const feed::BatchArrays& batch, size_t input) {
  const auto found = std::ranges::find(batch.padded, input, &feed::PaddedIds::input);
  return found != batch.padded.end() ? found->real : Array();
}

}  // namespace

int64_t rounded_token_count(int64_t tokens) {
  constexpr int64_t kLeastStep = 16;
  return round_up(tokens, std::max<int64_t>(kLeastStep, std::bit_ceil<uint64_t>(tokens) / 32));
}

KeptTokens::KeptTokens(const feed::BatchArrays& batch) {
  inputs_.reserve(batch.padded.size());
  for (const feed::PaddedIds& ids : batch.padded) inputs_.push_back(ids.input);
}

Arrays KeptTokens::arrays_for(const feed::BatchArrays& batch, int64_t first, int64_t rows) const {
  Arrays arrays;
  for (const size_t input : inputs_) {
    const Array real = real_tokens_in(batch, input);
    for (const Array& array : packing_of(real && rows > 0 ? real.rows(first, rows) : real)) arrays.push_back(array);
  }
  return arrays;
}

ir::Values KeptTokens::pack(ir::Values outputs, const ir::Values& inputs, const ir::Values& arrays) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const ir::Value& ids = inputs[inputs_[i]];
    const compile::TokenPacking packing{arrays[2 * i], arrays[2 * i + 1]};
    if (packing.places.size() == ids.size()) outputs = compile::pack_tokens(outputs, ids, packing);
  }
  return outputs;
}

double KeptTokens::share_of(const feed::BatchArrays& batch) const {
  int64_t kept = 0, all = 0;
  for (const size_t input : inputs_) {
    if (const Array real = real_tokens_in(batch, input)) {
      kept += kept_count(real);
      all += real.size();
    }
  }
  return all > 0 ? static_cast<double>(kept) / static_cast<double>(all) : 1;
}

}  // namespace burnish::train
