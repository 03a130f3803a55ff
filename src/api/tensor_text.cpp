#include "api/access.h"
#include "core/errors.h"

namespace burnish {
namespace {

constexpr int64_t kShownPerAxis = 6;

std::string element_text(const Array& array, int64_t position) {
  switch (kind_of(array.dtype())) {
    case Kind::Bool:
      return array.get<int64_t>(position) != 0 ? "true" : "false";
    case Kind::Signed:
      return std::to_string(array.get<int64_t>(position));
    case Kind::Unsigned:
      return std::to_string(array.get<uint64_t>(position));
    case Kind::Float:
      return fmt::format("{:g}", array.get<double>(position));
    case Kind::String:
      return fmt::format("{:?}", array.string_at(position));
    default:
      return fmt::format("{:g}{:+g}i", array.get<Complex>(position).real(), array.get<Complex>(position).imag());
  }
}

std::string nested_text(const Array& array, int64_t axis, int64_t outer_position) {
  if (axis == array.rank()) return element_text(array, outer_position);
  const int64_t length = array.shape()[axis];
  std::string text = "[";
  for (int64_t i = 0; i < std::min(length, kShownPerAxis); ++i) {
    text += (i > 0 ? ", " : "") + nested_text(array, axis + 1, outer_position * length + i);
  }
  return text + (length > kShownPerAxis ? ", ...]" : "]");
}

}  // namespace

std::string to_string(const Tensor& tensor) {
  const Array array = api::array_of(tensor);
  return to_string(array.type()) + " " + nested_text(array, 0, 0);
}

}  // namespace burnish
