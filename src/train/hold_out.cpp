#include "train/hold_out.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::train {
namespace {

int64_t count_to_hold(int64_t samples, double share) {
  const int64_t count = std::llround(share * static_cast<double>(samples));
  if (count == 0 || count == samples)
    reject("holding out {} of {} rows leaves none to {}; change the share", share, samples,
           count == 0 ? "validate on" : "train on");
  return count;
}

std::vector<size_t> hashes_of_inputs(const feed::Loader& loader, int threads) {
  constexpr int64_t kSamplesAtOnce = 256;
  constexpr size_t kMultiplier = 0x9E3779B97F4A7C15;
  std::vector<size_t> hashes(loader.size());
  feed::on_threads(threads, ceil_div(loader.size(), kSamplesAtOnce), [&](int64_t part) {
    feed::Batch batch;
    for (int64_t sample = part * kSamplesAtOnce; sample < std::min((part + 1) * kSamplesAtOnce, loader.size());
         ++sample) {
      loader.collate({&sample, 1}, {}, batch);
      for (const Array& input : batch.inputs)
        hashes[sample] = hashes[sample] * kMultiplier + std::hash<std::string_view>()(data::text_of(input));
    }
  });
  return hashes;
}

}  // namespace

Split hold_out(const feed::Loader& loader, double share, uint64_t seed, int threads) {
  struct Class {
    int64_t samples = 0, held = 0;
  };
  struct Copies {
    int64_t samples = 0;
    bool is_held = false;
  };
  const int64_t wanted = count_to_hold(loader.size(), share);
  const std::vector<size_t> hashes = hashes_of_inputs(loader, threads);
  const auto class_of = [&](int64_t sample) { return loader.class_of ? loader.class_of(sample) : 0; };
  std::unordered_map<size_t, Copies> copies;
  std::map<int64_t, Class> classes;
  for (int64_t sample = 0; sample < loader.size(); ++sample) {
    ++copies[hashes[sample]].samples;
    ++classes[class_of(sample)].samples;
  }

  // The first pass gives each class its share rounded down, and the second rounds some up, until there are enough.
  std::vector<int64_t> order = all_axes(loader.size());
  feed::shuffle(order, seed, 0);
  int64_t held = 0;
  for (const bool rounds_up : {false, true}) {
    for (const int64_t sample : order) {
      Copies& group = copies[hashes[sample]];
      Class& own = classes[class_of(sample)];
      const double due = share * static_cast<double>(own.samples);
      const bool fits =
          rounds_up ? static_cast<double>(own.held) < due : static_cast<double>(own.held + group.samples) <= due + 1e-9;
      if (group.is_held || held >= wanted || !fits || own.held + group.samples >= own.samples) continue;
      group.is_held = true;
      own.held += group.samples;
      held += group.samples;
    }
  }
  Split split;
  for (int64_t sample = 0; sample < loader.size(); ++sample)
    (copies[hashes[sample]].is_held ? split.validation : split.training).push_back(sample);
  if (split.validation.empty() || split.training.empty())
    reject("{}: no class has two different rows, so none can be held out; give more rows, or validation data",
           loader.table.source);
  return split;
}

Split hold_out_unstratified(int64_t samples, double share, uint64_t seed) {
  std::vector<int64_t> order = all_axes(samples);
  feed::shuffle(order, seed, 0);
  const auto first_trained = order.begin() + count_to_hold(samples, share);
  Split split{{first_trained, order.end()}, {order.begin(), first_trained}};
  std::ranges::sort(split.training);
  std::ranges::sort(split.validation);
  return split;
}

}  // namespace burnish::train
