#include "train/validation_data.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"

namespace burnish::train {
namespace {

// Takes a seeded share out of `rows`, whatever order the file is in.
std::vector<int64_t> hold_out(std::vector<int64_t>& rows, const TrainOptions& options) {
  const int64_t count = std::llround(options.validation_share * static_cast<double>(rows.size()));
  if (count == 0 || count == std::ssize(rows)) {
    reject("holding out {} of {} rows leaves none to {}; change the share", options.validation_share, rows.size(),
           count == 0 ? "validate on" : "train on");
  }
  data::shuffle(rows, options.seed, 0);
  std::vector<int64_t> held(rows.begin(), rows.begin() + count);
  rows.erase(rows.begin(), rows.begin() + count);
  std::ranges::sort(rows);
  std::ranges::sort(held);
  note(options.on_note, fmt::format("{} rows are held out for validation", count));
  return held;
}

// Features that come from a table are told apart only by their order.
void require_same_columns(const Examples& training, const Examples& validation) {
  for (size_t i = 0; i < training.inputs().feeds().size(); ++i) {
    const data::Column& first = training.inputs().feeds()[i].column();
    const data::Column& second = validation.inputs().feeds()[i].column();
    if (first.is_from_text && second.is_from_text && first.name != second.name) {
      reject("{}: its features are {}, but the training data's are {}; give both the same columns in the same order",
             second.place, second.name, first.name);
    }
  }
}

}  // namespace

std::optional<Examples> validation_for(const Network& network, Examples& training, const data::Table& data,
                                       const data::Table* validation, const TrainOptions& options) {
  if (validation == nullptr && options.validation_share == 0) return std::nullopt;
  Examples examples(network, validation != nullptr ? *validation : data, options.target, training.loss().for_scoring(),
                    options.batch_size, nullptr);
  require_same_columns(training, examples);
  if (validation == nullptr) examples.rows() = hold_out(training.rows(), options);
  return examples;
}

}  // namespace burnish::train
