#include "cli/run_csv.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <filesystem>

#include "burnish/detail/front_ends.h"
#include "burnish/error.h"
#include "cli/text.h"

namespace burnish::cli {
namespace {

std::string as_cell(const std::string& text) {
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

// An output, with a row for each sample.
class Block {
 public:
  Block(std::string name, const Tensor& tensor, int64_t rows, const std::string& path) : name_(std::move(name)) {
    const std::string_view kind = name_of(tensor.dtype());
    if (tensor.rank() == 0 || tensor.shape()[0] != rows || kind.starts_with("complex")) {
      throw InputError(fmt::format(
          "{}: the output '{}' is {}, and CSV needs a row of real numbers for each sample; write a .npz file", path,
          name_, type_text(tensor.dtype(), tensor.shape())));
    }
    const bool is_whole = kind.starts_with("int") || kind.starts_with("uint") || kind == "bool";
    const bool is_wide = tensor.dtype() == DType::Float64 || tensor.dtype() == DType::UInt64;
    values_ = tensor.astype(is_wide ? tensor.dtype() : is_whole ? DType::Int64 : DType::Float32);
    width_ = tensor.size() / std::max<int64_t>(rows, 1);
  }

  bool scores(const std::vector<std::string>& classes) const {
    return values_.rank() > 1 && std::ssize(classes) == width_ && width_ > 1;
  }

  void add_header(std::string& line, const std::vector<std::string>& classes) const {
    for (int64_t i = 0; i < width_; ++i) {
      line += as_cell(width_ == 1 ? name_ : name_ + "_" + (scores(classes) ? classes[i] : std::to_string(i))) + ',';
    }
  }

  void add_row(std::string& line, int64_t row) const {
    with_row(row, [&](const auto* values) {
      for (int64_t i = 0; i < width_; ++i) fmt::format_to(std::back_inserter(line), "{},", values[i]);
    });
  }

  int64_t largest_in(int64_t row) const {
    int64_t position = 0;
    with_row(row, [&](const auto* values) { position = std::max_element(values, values + width_) - values; });
    return position;
  }

 private:
  template <class Visit>
  void with_row(int64_t row, const Visit& visit) const {
    const auto visit_as = [&]<class Number>(Number) {
      visit(static_cast<const Number*>(values_.data()) + row * width_);
    };
    if (values_.dtype() == DType::Float32) return visit_as(float{});
    if (values_.dtype() == DType::Float64) return visit_as(double{});
    values_.dtype() == DType::Int64 ? visit_as(int64_t{}) : visit_as(uint64_t{});
  }

  std::string name_;
  Tensor values_;
  int64_t width_;
};

}  // namespace

bool names_csv(const std::string& path) {
  return strcasecmp(std::filesystem::path(path).extension().c_str(), ".csv") == 0;
}

void save_csv(const std::string& path, const TensorMap& outputs, const ModelInfo& model,
              const std::vector<std::string>& files) {
  if (model.outputs.empty()) throw InputError(path + ": the model has no outputs to write");
  const Tensor& first = outputs.at(model.outputs[0].name);
  const int64_t rows = !files.empty() ? std::ssize(files) : first.rank() > 0 ? first.shape()[0] : 0;
  std::vector<Block> blocks;
  blocks.reserve(model.outputs.size());
  for (const ModelInfo::Port& port : model.outputs) blocks.emplace_back(port.name, outputs.at(port.name), rows, path);
  const auto scores = std::ranges::find_if(blocks, [&](const Block& block) { return block.scores(model.classes); });

  int64_t row = -1;  // the header
  detail::save_file(path, [&] {
    constexpr size_t kPieceBytes = size_t{1} << 16;
    std::string piece;
    for (; row < rows && piece.size() < kPieceBytes; ++row) {
      if (!files.empty()) piece += (row < 0 ? "file" : as_cell(files[row])) + ',';
      if (scores != blocks.end()) piece += (row < 0 ? "class" : as_cell(model.classes[scores->largest_in(row)])) + ',';
      for (const Block& block : blocks) row < 0 ? block.add_header(piece, model.classes) : block.add_row(piece, row);
      if (piece.ends_with(',')) piece.pop_back();
      piece += '\n';
    }
    return piece;
  });
}

}  // namespace burnish::cli
