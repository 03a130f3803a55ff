#include "cli/run_csv.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "burnish/error.h"
#include "cli/csv_file.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

// An output with a row for each sample, or one number for them all.
class Block {
 public:
  Block(std::string name, const Tensor& tensor, int64_t rows, const std::string& path) : name_(std::move(name)) {
    const std::string_view kind = name_of(tensor.dtype());
    is_shared_ = tensor.size() == 1;
    if ((!is_shared_ && (tensor.rank() == 0 || tensor.shape()[0] != rows)) || kind.starts_with("complex")) {
      throw InputError(fmt::format(
          "{}: the output '{}' is {}, and CSV needs a row of real numbers for each sample; write a .npz file", path,
          name_, type_text(tensor.dtype(), tensor.shape())));
    }
    const bool is_whole = kind.starts_with("int") || kind.starts_with("uint") || kind == "bool";
    const bool is_wide = tensor.dtype() == DType::Float64 || tensor.dtype() == DType::UInt64;
    if (tensor.dtype() == DType::String) texts_ = tensor.to_strings();
    if (tensor.dtype() != DType::String)
      values_ = tensor.astype(is_wide ? tensor.dtype() : is_whole ? DType::Int64 : DType::Float32);
    width_ = is_shared_ ? 1 : tensor.size() / std::max<int64_t>(rows, 1);
  }

  bool scores(const std::vector<std::string>& classes) const {
    return values_.rank() > 1 && std::ssize(classes) == width_ && width_ > 1;
  }

  void add_header(CsvFile& file, const std::vector<std::string>& classes) const {
    for (int64_t i = 0; i < width_; ++i)
      file.add_text(width_ == 1 ? name_ : name_ + "_" + (scores(classes) ? classes[i] : std::to_string(i)));
  }

  void add_row(CsvFile& file, int64_t row) const {
    for (int64_t i = 0; i < width_ && !texts_.empty(); ++i) file.add_text(texts_[is_shared_ ? 0 : row * width_ + i]);
    if (!texts_.empty()) return;
    with_row(row, [&](const auto* values) {
      for (int64_t i = 0; i < width_; ++i) file.add_number(fmt::to_string(values[i]));
    });
  }

  /// Empty if a score is not a number.
  std::string best_class(int64_t row, const std::vector<std::string>& classes) const {
    std::string name;
    with_row(row, [&](const auto* values) {
      if (std::none_of(values, values + width_, [](auto value) { return std::isnan(value); }))
        name = classes[std::max_element(values, values + width_) - values];
    });
    return name;
  }

 private:
  template <class Visit>
  void with_row(int64_t row, const Visit& visit) const {
    const auto visit_as = [&]<class Number>(Number) {
      visit(static_cast<const Number*>(values_.data()) + (is_shared_ ? 0 : row * width_));
    };
    if (values_.dtype() == DType::Float32) return visit_as(float{});
    if (values_.dtype() == DType::Float64) return visit_as(double{});
    values_.dtype() == DType::Int64 ? visit_as(int64_t{}) : visit_as(uint64_t{});
  }

  std::string name_;
  Tensor values_;
  std::vector<std::string> texts_;  // instead, for an output of strings
  int64_t width_;
  bool is_shared_;
};

}  // namespace

void save_csv(const std::string& path, const TensorMap& outputs, const ModelInfo& model,
              const std::vector<std::string>& files) {
  if (model.outputs.empty()) throw InputError(path + ": the model has no outputs to write");
  int64_t rows = std::ssize(files);
  for (const ModelInfo::Port& port : model.outputs) {
    const Tensor& output = outputs.at(port.name);
    if (rows == 0 && output.size() != 1 && output.rank() > 0) rows = output.shape()[0];
  }
  if (std::ranges::all_of(outputs, [](const auto& output) { return output.second.size() == 1; }))
    rows = std::max<int64_t>(rows, 1);
  std::vector<Block> blocks;
  blocks.reserve(model.outputs.size());
  for (const ModelInfo::Port& port : model.outputs) blocks.emplace_back(port.name, outputs.at(port.name), rows, path);
  const auto scores = std::ranges::find_if(blocks, [&](const Block& block) { return block.scores(model.classes); });

  CsvFile file(path);
  if (!files.empty()) file.add_text("file");
  if (scores != blocks.end()) file.add_text("class");
  for (const Block& block : blocks) block.add_header(file, model.classes);
  file.end_row();
  for (int64_t row = 0; row < rows; ++row) {
    if (!files.empty()) file.add_text(files[row]);
    if (scores != blocks.end()) file.add_text(scores->best_class(row, model.classes));
    for (const Block& block : blocks) block.add_row(file, row);
    file.end_row();
  }
  file.commit();
}

}  // namespace burnish::cli
