#include "feed/padding.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace burnish::feed {
namespace {

// Compares the elements that both have, which on an axis of tokens are the first ones. Absent if they differ.
// Otherwise true if there is such an axis.
std::optional<bool> compare_real_part(const Array& plain, const Array& padded, double tolerance) {
  if (plain.rank() != padded.rank()) return std::nullopt;
  double error = 0;
  double size = 0;
  for (int64_t i = 0; i < plain.size(); ++i) {
    int64_t position = 0;
    for (int64_t axis = 0, inner = plain.size(); axis < plain.rank(); ++axis) {
      if (padded.shape()[axis] < plain.shape()[axis]) return std::nullopt;
      inner /= plain.shape()[axis];
      position = position * padded.shape()[axis] + i / inner % plain.shape()[axis];
    }
    error += std::pow(plain.get<double>(i) - padded.get<double>(position), 2);
    size += std::pow(plain.get<double>(i), 2);
  }
  return error <= tolerance * tolerance * size ? std::optional(plain.shape() != padded.shape()) : std::nullopt;
}

// How far rounding alone may move a result from one length to another.
double rounding_of(const model::Network& network) {
  const auto is_narrow = [](const model::Parameter& weight) {
    return weight.info.type.rank() > 1 && size_of(weight.info.type.dtype) < sizeof(float);
  };
  return network.target.precision != "fp32" || std::ranges::any_of(network.parameters, is_narrow) ? 1e-1 : 2e-4;
}

}  // namespace

Padding harmless_padding(const model::Session& session, const model::Body& body, TokenInputs inputs, Sequence example,
                         int64_t rows, Batch batch) {
  constexpr int64_t kTokens = 5, kPadded = 8;
  if (std::ssize(example.ids) > kTokens) example.ids.erase(example.ids.begin() + kTokens - 1, example.ids.end() - 1);
  if (example.ids.empty()) example.ids = {1};
  const std::vector<Sequence> sequences(rows, {example.ids});
  const model::Session::Program program = session.compile(body);
  const auto results_with = [&](Padding padding) {
    inputs.padding = padding;
    inputs.length =
        padding == Padding::None ? 0 : std::min(kPadded, std::max(inputs.most_length, std::ssize(example.ids)));
    inputs.collate(sequences, batch);
    Arrays results;
    session.run(program, batch.inputs, results);
    return results;
  };
  const bool has_mask = std::ranges::count(inputs.inputs, TokenRole::Mask, &TokenInputs::Input::role) > 0;
  try {
    const Arrays plain = results_with(Padding::None);
    for (const Padding side : {Padding::Right, Padding::Left}) {
      const Arrays padded = results_with(side);
      bool is_harmless = true;
      for (size_t i = 0; i < plain.size(); ++i) {
        const std::optional<bool> has_token_axis =
            compare_real_part(plain[i], padded[i], rounding_of(session.structure()));
        // With no mask, a pooled result can ignore padding only by the luck of its weights, which training changes.
        is_harmless = is_harmless && has_token_axis && (*has_token_axis ? side == Padding::Right : has_mask);
      }
      if (is_harmless) return side;
    }
  } catch (const InputError&) {
    // The model does not take so short a sequence, or its other inputs have a length too.
    return has_mask ? Padding::Right : Padding::None;
  }
  return Padding::None;
}

}  // namespace burnish::feed
