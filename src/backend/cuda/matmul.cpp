#include "backend/cuda/kernels.h"

namespace burnish::cuda {
namespace {

// For other dtypes than float32 and bfloat16, and what cuBLASLt declines.
constexpr const char* kPlain =
    R"(  const int column = i % n, row = i / n % m, matrix = i / n / m, at = matrix * y_batch + row * n + column;
  const auto* left = a + (matrix * a_batch + row * a_row);
  const auto* right = b + (matrix * b_batch + column * b_column);
  A total = 0;
  for (int k = 0; k < depth; ++k) total = plus_product(total, (A)left[k * a_column], (A)right[k * b_row]);
  T value = $result;
  $epilogue
  y[at] = value;)";

// As [batch, rows, columns], if the batch axes have one stride between them and either rows or columns are contiguous.
std::optional<ProductCall::Matrix> as_library_matrix(const Strided& view) {
  const Layout& layout = view.layout;
  if (layout.shape.size() != 3) return std::nullopt;
  const int64_t batch_stride = layout.shape[0] == 1 ? 0 : layout.strides[0];
  for (const bool is_column_major : {false, true}) {
    const size_t along = is_column_major ? 1 : 2;
    const size_t across = 3 - along;
    const int64_t leading = layout.shape[across] == 1 ? layout.shape[along] : layout.strides[across];
    if ((layout.shape[along] == 1 || layout.strides[along] == 1) && leading >= layout.shape[along] &&
        batch_stride >= 0) {
      return ProductCall::Matrix{is_column_major, leading, batch_stride, static_cast<uint32_t>(view.alignment)};
    }
  }
  return std::nullopt;
}

bool add_library_call(Program& program, const MatrixProduct& product) {
  const auto& [a, b, result, bias, addend] = product;
  const Shape& shape = a.layout.shape;
  if ((a.dtype != DType::Float32 && a.dtype != DType::BFloat16) || shape[2] == 0) return false;
  const auto alignment = [](const std::optional<Strided>& x) { return x ? static_cast<uint32_t>(x->alignment) : 0; };
  auto [call, refusal] = program.stream().plan(
      ProductCall{shape[0], shape[1], b.layout.shape[2], shape[2], *as_library_matrix(a), *as_library_matrix(b),
                  alignment(bias), alignment(addend), alignment(result), result.layout.strides[0],
                  program.precision_for(a.dtype), result.dtype == DType::BFloat16});
  if (!call) {
    program.note_declined("cublasLt", refusal,
                          static_cast<double>(element_count(result.layout.shape)) * static_cast<double>(shape[2]));
    return false;
  }
  program.add("cublasLt", std::move(call),
              {a.place, b.place, bias ? bias->place : Place(), addend ? addend->place : Place(), result.place});
  return true;
}

void add_plain(Program& program, const MatrixProduct& product) {
  const auto& [a, b, result, bias, addend] = product;
  const DType dtype = widened(a.dtype);
  const DType wide = is_float(dtype) ? dtype : DType::UInt64;  // which wraps as signed sums should
  Code code("matmul");
  code.alias("T", stored_type(dtype));
  code.alias("A", value_type(wide));
  for (const auto& [name, view] : {std::pair<std::string, Strided>{"a", a}, {"b", b}}) {
    code.reads(name, element_type(view.dtype), view.place);
    code.number(name + "_batch", view.layout.shape[0] == 1 ? 0 : view.layout.strides[0]);
    code.number(name + "_row", view.layout.shape[1] == 1 ? 0 : view.layout.strides[1]);
    code.number(name + "_column", view.layout.shape[2] == 1 ? 0 : view.layout.strides[2]);
  }
  if (bias) code.reads("bias", element_type(bias->dtype), bias->place);
  if (addend) code.reads("addend", element_type(addend->dtype), addend->place);
  code.writes("y", element_type(result.dtype), result.place);
  code.number("y_batch", result.layout.strides[0]);
  code.divisor("m", a.layout.shape[1]);
  code.divisor("n", b.layout.shape[2]);
  code.number("depth", a.layout.shape[2]);
  code.snippet("result", converted(wide, dtype, "total"));
  code.snippet("epilogue", std::string(bias ? "value += bias[column]; " : "") + (addend ? "value += addend[at];" : ""));
  program.add(code.for_each(element_count(result.layout.shape), kPlain));
}

}  // namespace

// A copy of one whose columns are contiguous keeps them so.
Strided as_matrices(Program& program, const Strided& view) {
  const Shape& shape = view.layout.shape;
  const int64_t rank = std::ssize(shape);
  const Shape folded{element_count(shape, 0, rank - 2), shape[rank - 2], shape[rank - 1]};
  if (const auto layout = view.layout.reshaped(folded)) {
    Strided reshaped{view.place, view.dtype, *layout, view.alignment};
    if (element_count(shape) == 0 || as_library_matrix(reshaped)) return reshaped;
  }
  const Type type{view.dtype, shape};
  Strided copy = Strided::dense(program.scratch(type.bytes()), type);
  if (view.layout.strides[rank - 2] == 1) {
    copy.layout.strides[rank - 2] = 1;
    copy.layout.strides[rank - 1] = shape[rank - 2];
  }
  Axes order = all_axes(rank);
  if (copy.layout.strides[rank - 1] != 1) std::swap(order[rank - 2], order[rank - 1]);
  const auto in_memory_order = [&](Strided any) {
    any.layout = any.layout.transposed(order);
    return any;
  };
  add_copy(program, in_memory_order(view), in_memory_order(copy));
  copy.layout = {folded, {folded[1] * folded[2], copy.layout.strides[rank - 2], copy.layout.strides[rank - 1]}};
  return copy;
}

void add_product(Program& program, const MatrixProduct& product) {
  if (!add_library_call(program, product)) add_plain(program, product);
}

bool make_matmul(Program& program, const KernelRequest& request) {
  if (!all_dense(request, 2)) return false;
  const backend::Epilogue epilogue = epilogue_of(*request.op);
  MatrixProduct product{as_matrices(program, Strided::operand(request, 0)),
                        as_matrices(program, Strided::operand(request, 1)),
                        Strided::matrices(output(0), request.outputs[0])};
  if (epilogue.bias) product.bias = Strided::operand(request, backend::Epilogue::kBiasPosition);
  if (epilogue.addend) product.addend = Strided::operand(request, epilogue.addend_position());
  add_product(program, product);
  program.works_in_place(
      [=](size_t, size_t operand) { return epilogue.addend && operand == epilogue.addend_position(); });
  return true;
}

}  // namespace burnish::cuda
