#include "onnx/operators/casts.h"

#include "core/small_float.h"
#include "onnx/operators/common.h"
#include "onnx/operators/strings.h"
#include "onnx/operators/whole_numbers.h"

namespace burnish::importer {
namespace {

/// The same bytes under another dtype of the same width.
class BitCast final : public Op {
 public:
  explicit BitCast(DType dtype) : dtype_(dtype) {}
  std::string_view name() const override { return "BitCast"; }
  std::string attributes() const override { return std::string(name_of(dtype_)); }

  Types infer(const Types& inputs) const override {
    if (inputs[0].dtype == DType::String || dtype_ == DType::String) reject("strings have no bits to cast");
    if (bits_of(inputs[0].dtype) != bits_of(dtype_)) reject("{} and {} differ in width", inputs[0].dtype, dtype_);
    return {{dtype_, inputs[0].shape}};
  }

  void evaluate(const Arrays& inputs, const Arrays& outputs) const override {
    const Array& y = outputs[0];
    std::memcpy(y.data(), inputs[0].data(), y.bytes());
    if (size_of(dtype_) > 1) return;
    // The spare bits of a narrow type's byte repeat its sign, or are zero.
    for (int64_t i = 0; i < y.size(); ++i) {
      const uint64_t bits = y.data<uint8_t>()[i] & ((1U << bits_of(dtype_)) - 1);
      if (is_float(dtype_)) {
        y.data<uint8_t>()[i] = bits;
      } else {
        y.set(i, bits);
      }
    }
  }

  Values jvp(const Values&, const Values&, const Values&) const override { return {Value()}; }
  bool keeps_rows_apart() const override { return true; }

 private:
  DType dtype_;
};

// The type holds only powers of two, and the attribute says which neighbour to take.
Value to_power_of_two(const Call& n) {
  constexpr DType kPowers = DType::Float8E8M0;
  const double largest = largest_finite(kPowers);
  const Value given = abs(convert(n[0], DType::Float64));
  const Value x = clamp(given, 1 / largest, n.get_flag("saturate", true) ? largest : kInfinity);
  const Value neighbour = convert(convert(minimum(x, largest), kPowers), DType::Float64);
  const Value below = select(greater(neighbour, x), neighbour / 2, neighbour);
  const std::string_view mode = n.get_choice("round_mode", {"up", "down", "nearest"});
  if (mode == "down") return convert(below, kPowers);
  return convert(select(mode == "up" ? greater(x, below) : greater_equal(x, 1.5 * below), 2 * below, below), kPowers);
}

Value cast_input(const Call& n, DType dtype) {
  if (dtype == DType::String || n[0].dtype() == DType::String) return cast_strings(n[0], dtype);
  if (dtype == DType::Float8E8M0 && n[0].dtype() != dtype) return to_power_of_two(n);
  return cast(n[0], dtype, n.get_flag("saturate", true));
}

}  // namespace

Value cast(const Value& x, DType dtype, bool saturate) {
  if (dtype == DType::Float32) return as_float(x);
  if (size_of(dtype) == 2 && is_float(dtype) && is_integer(x.dtype()) && bits_of(x.dtype()) <= 32)
    return convert(as_float(x), dtype);
  if (!saturate || !is_float(dtype) || size_of(dtype) > 1 || x.dtype() == dtype) return convert(x, dtype);
  const Value wide = x.dtype() == DType::Float64 ? x : convert(x, DType::Float32);
  return convert(clamp(wide, -largest_finite(dtype), largest_finite(dtype)), dtype);
}

Value bit_cast(const Value& x, DType dtype) { return make<BitCast>({x}, dtype); }

void add_casts(Registry& registry) {
  registry.add("Cast", [](const Call& n) { return cast_input(n, n.get_dtype("to")); }).takes("round_mode saturate to");
  registry.add("CastLike", [](const Call& n) { return cast_input(n, n[1].dtype()); }, {kData, kUnread})
      .takes("round_mode saturate");
  registry.add("BitCast", [](const Call& n) { return bit_cast(n[0], n.get_dtype("to")); }, {kSetting}).takes("to");
}

}  // namespace burnish::importer
