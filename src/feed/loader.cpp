#include "feed/loader.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <random>
#include <utility>

#include "core/errors.h"

namespace burnish::feed {
namespace {

std::optional<int64_t> first_fault(const Array& array, bool or_infinity) {
  const auto is_fault = [=](double value) { return or_infinity ? !std::isfinite(value) : std::isnan(value); };
  const bool is_single = array.dtype() == DType::Float32;
  for (int64_t i = 0; i < array.size(); ++i) {
    if (is_fault(is_single ? array.data<float>()[i] : array.get<double>(i))) return i;
  }
  return std::nullopt;
}

}  // namespace

int64_t Loader::size() const {
  if (const auto* fault = std::get_if<std::string>(&samples)) reject("{}", *fault);
  return std::get<int64_t>(samples);
}

void Loader::require_row_each(const data::Column& column) const {
  const auto* dense = column.as<data::Dense>();
  const int64_t rows = dense != nullptr && dense->type.rank() == 0 ? 0 : column.rows();
  if (rows != size())
    reject("{}: it has {} rows but the inputs have {}; every array needs one row per sample", column.place, rows,
           size());
}

void Loader::add_target(std::string name, std::function<Array(Batch&)> make) {
  target_names.push_back(std::move(name));
  collators.emplace_back([make = std::move(make)](Batch& batch, const auto&) { batch.targets.push_back(make(batch)); });
}

void Loader::collate(Samples chosen, const std::optional<Augmentation>& augmentation, Batch& batch) const {
  batch.samples.assign(chosen.begin(), chosen.end());
  batch.inputs.resize(input_count);
  batch.targets.clear();
  batch.padded.clear();
  batch.scratch.reset();
  for (const Collator& collator : collators) collator(batch, augmentation);
  table.require_unchanged();
}

std::vector<std::vector<int64_t>> Loader::batches_of(Samples chosen, int64_t batch_size) const {
  if (most_samples > 0) batch_size = std::min(batch_size, most_samples);
  std::vector<std::pair<int64_t, int64_t>> groups;  // and the samples
  for (const int64_t sample : chosen) groups.emplace_back(may_pad ? 0 : length_of(sample), sample);
  if (!may_pad) std::ranges::stable_sort(groups, {}, &std::pair<int64_t, int64_t>::first);
  std::vector<std::vector<int64_t>> batches;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (i == 0 || std::ssize(batches.back()) == batch_size || groups[i].first != groups[i - 1].first)
      batches.emplace_back();
    batches.back().push_back(groups[i].second);
  }
  return batches;
}

std::string Loader::find_non_finite(Samples chosen, bool or_infinity) const {
  constexpr size_t kChunkBytes = 1 << 16;
  for (const data::Column& column : numbers) {
    const data::Dense& dense = *column.as<data::Dense>();
    if (!is_float(dense.type.dtype) || column.is_from_text_file() || dense.type.size() == 0) continue;
    const int64_t width = dense.type.size() / dense.rows();
    const auto most_rows = static_cast<int64_t>(kChunkBytes / dense.row_bytes() + 1);
    const Array chunk = Array::uninitialized({dense.type.dtype, {most_rows, width}});
    for (size_t first = 0, end = 0; first < chosen.size(); first = end) {
      for (end = first + 1;
           end < chosen.size() && chosen[end] == chosen[end - 1] + 1 && std::cmp_less(end - first, most_rows);)
        ++end;
      const auto count = static_cast<int64_t>(end - first);
      dense.read(chosen[first], count, chunk.data());
      if (const auto position = first_fault(chunk.rows(0, count), or_infinity))
        return fmt::format("{} holds {} in {}", column.place, chunk.get<double>(*position),
                           column.place_of(chosen[first] + *position / width));
    }
  }
  return {};
}

void shuffle(std::span<int64_t> samples, uint64_t seed, uint64_t epoch) {
  std::ranges::sort(samples);
  std::seed_seq words{seed, seed >> 32, epoch, epoch >> 32};
  std::mt19937_64 random(words);
  // Spelled out, because std::shuffle gives other orders in other standard libraries.
  for (size_t left = samples.size(); left > 1; --left) std::swap(samples[left - 1], samples[random() % left]);
}

void on_threads(int threads, int64_t count, const std::function<void(int64_t)>& work) {
  const int64_t parts = std::clamp<int64_t>(threads, 1, std::max<int64_t>(count, 1));
  const auto do_part = [&](int64_t part) {
    for (int64_t i = count * part / parts; i < count * (part + 1) / parts; ++i) work(i);
  };
  std::vector<std::future<void>> others;
  for (int64_t part = 1; part < parts; ++part) others.push_back(std::async(std::launch::async, do_part, part));
  do_part(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace burnish::feed
