// Operators on numbers of a few bits that are packed into bytes.
#include <bit>
#include <climits>

#include "onnx/operators/casts.h"
#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"
#include "onnx/operators/quantization.h"
#include "onnx/operators/whole_numbers.h"
#include "ops/block_quantization.h"

namespace burnish::importer {
namespace {

// The fields of bytes as floats, one byte's after another along the last axis.
Value unpacked_floats(const Value& bytes, int64_t bits) {
  Shape shape = bytes.shape();
  if (shape.empty()) reject("packed numbers need an axis");
  shape.back() *= CHAR_BIT / bits;
  return reshape(as_float(bit_fields(bytes, bits)), shape);
}

int64_t field_bits(const Call& n) {
  const int64_t bits = n.get_count("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) reject("'bits' must be 2, 4 or 8, not {}", bits);
  return bits;
}

Value times_weights(const Value& a, const Value& weights) {
  return convert(matmul(widened(a), matrix_transpose(convert(weights, widened(a).dtype()))), a.dtype());
}

// From levels, scales and zero points, where each input says which block it is in.
Value dequantized_by_rows(const Values& stored, const Value& blocks, int64_t bits) {
  const Value levels = convert(slice(unpacked_floats(stored[0], bits), 1, 0, blocks.dim(0)), stored[1].dtype());
  return (levels - gather(stored[2], blocks, 1)) * gather(stored[1], blocks, 1);
}

// Inputs: a, packed weights [n, blocks, bytes], scales, zero points, each row's block, bias.
Value matmul_few_bits(const Call& n) {
  const int64_t depth = n.get_count("K");
  const int64_t width = n.get_count("N");
  const int64_t bits = field_bits(n);
  const int64_t block = n.get_count("block_size");
  const int64_t blocks = ceil_div(depth, block);
  const Value scales = widened(reshape(n[2], {width, blocks}));
  Value zero_points = full({DType::Float32, scales.shape()}, 1 << (bits - 1));
  if (n.has_input(3)) {
    const Value rows = reshape(n[3], {width, -1});
    zero_points = slice(is_float(rows.dtype()) ? as_float(rows) : unpacked_floats(rows, bits), 1, 0, blocks);
  }
  const BlockFormat format{bits, block, depth, n.get_int("accuracy_level", 0) > 1};
  const Value packed = reshape(n[1], {width, -1});
  const Values stored{packed, scales, convert(zero_points, scales.dtype())};
  const Value weights = n.has_input(4) ? dequantized_by_rows(stored, slice(n.with_rank(4, 1), 0, 0, depth), bits)
                                       : make<DequantizeBlocks>(stored, format);
  return plus(times_weights(n[0], weights), n.optional(5));
}

// Inputs: a table, indices, a scale and a zero point for each block. Only the rows that are looked up are widened.
Value gather_few_bits(const Call& n) {
  const int64_t axis = normalize_axis(n.get_int("gather_axis", 0), n[0].rank());
  const int64_t blocked = normalize_axis(n.get_int("quantize_axis", 1), n[0].rank());
  const bool is_packed = n[0].dtype() == DType::UInt8;
  const int64_t bits = is_packed ? field_bits(n) : CHAR_BIT;
  if (bits < CHAR_BIT && axis + 1 == n[0].rank()) reject("it cannot gather along the axis that is packed");
  const auto levels_of = [&](const Value& x) { return is_packed ? unpacked_floats(x, bits) : as_float(x); };
  const int64_t length = levels_of(n[0]).dim(blocked);
  const int64_t block =
      n.get_int("block_size", 128) == 0 ? std::max<int64_t>(length, 1) : n.get_count("block_size", 128);
  const auto looked_up = [&](const Value& by_block) {
    if (axis == blocked) return gather(by_block, wrap_index(n[1], length) / static_cast<double>(block), axis);
    Shape shape = by_block.shape();
    shape[axis] = n[0].dim(axis);
    const Value rows = gather(broadcast_to(by_block, shape), n[1], axis);
    return repeated_over_blocks(rows, blocked < axis ? blocked : blocked + n[1].rank() - 1, block, length);
  };
  const Value& scales = n.with_rank(2, n[0].rank());
  Value levels = levels_of(gather(n[0], n[1], axis));
  if (n.has_input(3)) {
    levels = levels - looked_up(slice(levels_of(n.with_rank(3, scales.rank())), -1, 0, scales.dim(-1)));
  } else if (is_packed) {
    levels = levels - (1 << (bits - 1));
  }
  return convert(levels * as_float(looked_up(scales)), scales.dtype());
}

// Each `group` digits in the base `radix` make a number of `width` bits.
struct Packing {
  uint64_t radix;
  int64_t group, width;

  int64_t words_for(int64_t codes, DType word) const { return ceil_div(ceil_div(codes, group) * width, bits_of(word)); }
};

Packing packing_of(const Call& n) {
  if (n.has("bits") == n.has("radix") || n.get_int("bits", 1) > CHAR_BIT) reject("it needs 'bits' up to 8, or 'radix'");
  const int64_t radix = n.has("bits") ? int64_t{1} << n.get_count("bits") : n.get_count("radix");
  if (radix < 2 || radix > 256) reject("'radix' must be from 2 to 256, not {}", radix);
  const int64_t group = n.has("bits") ? 1 : n.get_count("group_size");
  int64_t range = 1;
  for (int64_t i = 0; i < group; ++i) {
    if (__builtin_mul_overflow(range, radix, &range)) reject("a group of {} does not fit in 63 bits", group);
  }
  return {static_cast<uint64_t>(radix), group, std::bit_width(static_cast<uint64_t>(range - 1))};
}

// Calls visit(the row's bytes, the group's first bit, its codes, how many) for each group of each row.
template <class Visit>
void for_each_group(const Packing& packing, const Array& codes, const Array& words, Visit visit) {
  const int64_t count = codes.shape().back();
  const size_t row_bytes = words.shape().back() * size_of(words.dtype());
  for (int64_t row = 0; row * count < codes.size(); ++row) {
    for (int64_t first = 0; first < count; first += packing.group) {
      visit(words.data<uint8_t>() + row * row_bytes, first / packing.group * packing.width,
            codes.data<uint8_t>() + row * count + first, std::min(packing.group, count - first));
    }
  }
}

// Runs a procedure with the node's axis last, where the result has this length.
Value along_packed_axis(const Call& n, std::string name, DType dtype, int64_t length, Procedure procedure) {
  const Value rows = move_axis(n[0], n.get_int("axis", -1), -1);
  Shape shape = rows.shape();
  shape.back() = length;
  return move_axis(run_procedure(std::move(name), {rows}, {{dtype, shape}}, std::move(procedure))[0], -1,
                   n.get_int("axis", -1));
}

void require_words(DType dtype) {
  if (dtype != DType::UInt8 && dtype != DType::UInt32) reject("words must be uint8 or uint32, not {}", dtype);
}

Value pack_codes(const Call& n) {
  const Packing packing = packing_of(n);
  const DType word = n.get_dtype("output_type", DType::UInt8);
  require_words(word);
  if (n[0].dtype() != DType::UInt8) reject("codes must be uint8, not {}", n[0].dtype());
  const auto pack = [packing](const Arrays& inputs, const Arrays& outputs) {
    for_each_group(packing, inputs[0], outputs[0],
                   [&](uint8_t* bytes, int64_t first, const uint8_t* codes, int64_t count) {
                     uint64_t number = 0;
                     while (count > 0) number = number * packing.radix + codes[--count];
                     for (int64_t bit = first; bit < first + packing.width; ++bit, number >>= 1)
                       bytes[bit / 8] |= (number & 1) << bit % 8;
                   });
  };
  return along_packed_axis(n, "PackCodes", word, packing.words_for(n[0].dim(n.get_int("axis", -1)), word), pack);
}

Value unpack_codes(const Call& n) {
  const Packing packing = packing_of(n);
  require_words(n[0].dtype());
  const int64_t length = element_count({n.read_int(1)});
  if (const int64_t words = n[0].dim(n.get_int("axis", -1)); words != packing.words_for(length, n[0].dtype())) {
    reject("{} words do not hold just {} codes", words, length);
  }
  const auto unpack = [packing](const Arrays& inputs, const Arrays& outputs) {
    for_each_group(packing, outputs[0], inputs[0],
                   [&](const uint8_t* bytes, int64_t first, uint8_t* codes, int64_t count) {
                     uint64_t number = 0;
                     for (int64_t bit = first + packing.width - 1; bit >= first; --bit)
                       number = number << 1 | (bytes[bit / 8] >> bit % 8 & 1);
                     for (int64_t i = 0; i < count; ++i, number /= packing.radix) codes[i] = number % packing.radix;
                   });
  };
  return along_packed_axis(n, "UnpackCodes", DType::UInt8, length, unpack);
}

// GGUF's blocks of 32 weights: a scale, perhaps an offset and the levels' fifth bits, and then the levels.
Value dequantize_gguf(const Call& n) {
  constexpr int64_t kBlock = 32;
  const std::string_view format = n.get_choice("format", {"gguf:q4_0", "gguf:q4_1", "gguf:q5_0", "gguf:q5_1",
                                                          "gguf:q8_0", "gguf:q8_1", "gguf:iq4_nl", "gguf:mxfp4"})
                                      .substr(5);
  const bool has_bytes = format.starts_with("q8");
  const int64_t header = format == "mxfp4" ? 1 : (format.ends_with("_1") ? 4 : 2) + (format.starts_with("q5") ? 4 : 0);
  const int64_t payload = has_bytes ? kBlock : kBlock / 2;
  const Shape shape = n.get_ints("shape");
  if (!n.has("format") || shape.empty() || shape.back() % kBlock != 0)
    reject("it needs a 'format', and a 'shape' of whole blocks");
  const int64_t count = element_count(shape) / kBlock;
  require_shape(n[0], {count * (header + payload)}, "the packed bytes");
  const Value blocks = reshape(n[0], {count, header + payload});
  const auto half_at = [&](int64_t first) {
    const Value bits = as_float(slice(blocks, 1, first, 1)) + 256 * as_float(slice(blocks, 1, first + 1, 1));
    return as_float(bit_cast(convert(bits, DType::UInt16), DType::Float16));
  };
  const Value packed = slice(blocks, 1, header, payload);
  const auto finished = [&](const Value& y) {
    return convert(reshape(y, shape), n.get_dtype("output_dtype", DType::Float32));
  };
  if (has_bytes) return finished(half_at(0) * as_float(bit_cast(packed, DType::Int8)));
  // The low halves of the bytes come first.
  const Value codes = reshape(matrix_transpose(bit_fields(packed, 4)), {count, kBlock});
  if (format == "mxfp4") {
    const Value scales = pow(2, convert(slice(blocks, 1, 0, 1), DType::Float64) - 127);
    return finished(
        as_float(scales * convert(bit_cast(convert(codes, DType::UInt4), DType::Float4E2M1), DType::Float64)));
  }
  if (format == "iq4_nl") {
    const std::vector<double> levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
    return finished(half_at(0) * gather(numbers({16}, levels, DType::Float32), codes, 0));
  }
  const bool has_fifth_bits = format.starts_with("q5");
  const Value levels =
      has_fifth_bits ? as_float(codes) + 16 * unpacked_floats(slice(blocks, 1, header - 4, 4), 1) : as_float(codes);
  return finished(format.ends_with("_1") ? half_at(0) * levels + half_at(2)
                                         : half_at(0) * (levels - (has_fifth_bits ? 16 : 8)));
}

}  // namespace

void add_packed_numbers(Registry& registry) {
  constexpr Role kGrid = kQuantisationScale;
  registry.add("Pack", pack_codes, {kUnread}).takes("axis bits group_size output_type radix");
  registry.add("Unpack", unpack_codes, {kUnread}).takes("axis bits group_size radix");
  registry.add("DequantizePacked", dequantize_gguf, {kUnread}).takes("format output_dtype shape");
  registry.add("com.microsoft.MatMulNBits", matmul_few_bits, {kData, kSetting, kGrid, kGrid, kSetting, kBias})
      .takes("K N accuracy_level bits block_size weight_prepacked=0")
      .up_to_inputs(6);
  registry.add("com.microsoft.GatherBlockQuantized", gather_few_bits, {kGrid})
      .takes("bits block_size gather_axis quantize_axis")
      .up_to_inputs(4);
}

}  // namespace burnish::importer
