#include "feed/sequences.h"

#include <algorithm>
#include <array>

#include "data/bytes.h"
#include "feed/loader.h"

namespace burnish::feed {
namespace {

// A sequence is stored as the lengths of its three parts, and then the parts.
using PartLengths = std::array<int32_t, 3>;

int64_t start_of(const Array& ends, int64_t position) {
  int64_t start = 0;
  data::copy_bytes(ends, position * sizeof start, sizeof start, &start);
  return start;
}

}  // namespace

void Sequences::Writer::add(const Sequence& sequence) {
  const bool has_types = std::ranges::any_of(sequence.types, [](int32_t type) { return type != 0; });
  const data::TokenIds none;
  const std::array parts{&sequence.ids, has_types ? &sequence.types : &none, &sequence.labels};
  for (const data::TokenIds* part : parts) tokens_.add(static_cast<int32_t>(part->size()));
  for (const data::TokenIds* part : parts) tokens_.write(part->data(), part->size() * sizeof(int32_t));
  ends_.add(tokens_.size());
  ++count_;
}

void Sequences::Writer::add_rows(int64_t rows, int threads, const std::function<std::vector<Sequence>(int64_t)>& make) {
  constexpr int64_t kRowsAtOnce = 512;
  constexpr int64_t kRowsWorthAThread = 32;
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    std::vector<std::vector<Sequence>> made(std::min(kRowsAtOnce, rows - first));
    on_threads(std::ssize(made) < kRowsWorthAThread ? 1 : threads, std::ssize(made),
               [&](int64_t i) { made[i] = make(first + i); });
    for (const std::vector<Sequence>& of_row : made) {
      for (const Sequence& sequence : of_row) add(sequence);
    }
  }
}

Sequences Sequences::Writer::finish(int64_t per_sample) {
  Sequences sequences;
  sequences.tokens_ = tokens_.finish();
  sequences.ends_ = ends_.finish();
  sequences.count_ = count_;
  sequences.per_sample_ = per_sample;
  return sequences;
}

Sequence Sequences::at(int64_t position) const {
  const int64_t start = start_of(ends_, position);
  data::TokenIds stored((start_of(ends_, position + 1) - start) / sizeof(int32_t));
  data::copy_bytes(tokens_, start, stored.size() * sizeof(int32_t), stored.data());
  const auto ids = stored.begin() + PartLengths().size();
  const auto types = ids + stored[0];
  const auto labels = types + stored[1];
  return {{ids, types}, {types, labels}, {labels, stored.end()}};
}

int64_t Sequences::length_of(int64_t sample) const {
  int32_t longest = 0;
  for (int64_t i = 0; i < per_sample_; ++i) {
    int32_t length = 0;
    data::copy_bytes(tokens_, start_of(ends_, sample * per_sample_ + i), sizeof length, &length);
    longest = std::max(longest, length);
  }
  return longest;
}

}  // namespace burnish::feed
