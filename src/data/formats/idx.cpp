#include "data/formats/idx.h"

#include <filesystem>
#include <optional>

#include "core/errors.h"
#include "data/bytes.h"

namespace burnish::data {
namespace {

std::optional<DType> dtype_of_code(char code) {
  switch (code) {
    case 0x08:
      return DType::UInt8;
    case 0x09:
      return DType::Int8;
    case 0x0B:
      return DType::Int16;
    case 0x0C:
      return DType::Int32;
    case 0x0D:
      return DType::Float32;
    case 0x0E:
      return DType::Float64;
    default:
      return std::nullopt;
  }
}

Column read_array(const Array& bytes, const std::string& path) {
  if (!is_idx(bytes)) reject("{}: this is not an IDX file; copy it again", path);
  const int64_t rank = bytes.data<uint8_t>()[3];
  if (bytes.size() < 4 + 4 * rank) reject("{}: the IDX header is cut short; copy the file again", path);
  const Array lengths = Array::borrow({DType::UInt32, {rank}}, bytes.data() + 4).copy();
  swap_bytes(lengths.data(), lengths.bytes(), DType::UInt32);
  const Type type{*dtype_of_code(text_of(bytes)[2]), lengths.to_vector<int64_t>()};
  const Dense numbers{.type = type,
                      .bytes = elements_at(bytes, 4 + 4 * rank, type, path),
                      .holds_pixels = type.dtype == DType::UInt8 && rank >= 3};
  return {rank == 1 ? "labels" : "images", path, size_of(type.dtype) > 1 ? numbers.with_bytes_swapped() : numbers};
}

// train-images-idx3-ubyte.gz goes with train-labels-idx1-ubyte.gz, or the same unpacked.
std::optional<std::string> labels_beside(const std::filesystem::path& images) {
  std::string name = images.filename();
  const size_t word = name.rfind("images");
  if (word == std::string::npos) return std::nullopt;
  name.replace(word, 6, "labels");
  if (const size_t rank = name.rfind("idx3"); rank != std::string::npos) name.replace(rank, 4, "idx1");
  const std::string other_packing = name.ends_with(".gz") ? name.substr(0, name.size() - 3) : name + ".gz";
  for (const std::string& candidate : {name, other_packing}) {
    std::error_code ignored;
    const std::filesystem::path path = images.parent_path() / candidate;
    if (std::filesystem::exists(path, ignored)) return path.string();
  }
  return std::nullopt;
}

}  // namespace

bool is_idx(const Array& bytes) {
  const std::string_view text = text_of(bytes);
  return text.size() >= 4 && text[0] == 0 && text[1] == 0 && dtype_of_code(text[2]) && text[3] != 0;
}

std::vector<Column> read_idx(const Array& bytes, const std::string& path, bool with_partner) {
  std::vector<Column> columns{read_array(bytes, path)};
  if (with_partner && columns[0].name == "images") {
    if (const auto labels = labels_beside(path)) columns.push_back(read_array(read_bytes(*labels), *labels));
  }
  return columns;
}

}  // namespace burnish::data
