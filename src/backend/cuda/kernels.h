#pragma once

#include <algorithm>

#include "backend/cuda/expressions.h"
#include "backend/cuda/program.h"
#include "backend/fused_ops.h"
#include "graph/op_kinds.h"
#include "graph/views.h"

namespace burnish::cuda {

using backend::KernelRequest;
using backend::OperandSpec;
using ir::is_one_of;

/// Adds a node's launches to a program. False if it cannot read the operands where they are: it is then given dense
/// copies.
using Factory = bool (*)(Program& program, const KernelRequest& request);

bool make_map(Program& program, const KernelRequest& request);
bool make_copy(Program& program, const KernelRequest& request);
bool make_reduce(Program& program, const KernelRequest& request);
bool make_softmax(Program& program, const KernelRequest& request);
bool make_layer_norm(Program& program, const KernelRequest& request);
bool make_gather(Program& program, const KernelRequest& request);
bool make_scatter(Program& program, const KernelRequest& request);
bool make_wrap_index(Program& program, const KernelRequest& request);
bool make_cumulative_sum(Program& program, const KernelRequest& request);
bool make_top_positions(Program& program, const KernelRequest& request);
bool make_random(Program& program, const KernelRequest& request);
bool make_matmul(Program& program, const KernelRequest& request);
bool make_pooling(Program& program, const KernelRequest& request);
bool make_convolution(Program& program, const KernelRequest& request);
bool make_library_convolution(Program& program, const KernelRequest& request);
bool make_library_attention(Program& program, const KernelRequest& request);
bool make_blocked_attention(Program& program, const KernelRequest& request);
bool make_vocabulary_loss(Program& program, const KernelRequest& request);
bool make_ctc(Program& program, const KernelRequest& request);
bool make_write_to_cache(Program& program, const KernelRequest& request);
bool make_unpack(Program& program, const KernelRequest& request);

/// These declare a node's operand or result as a parameter, of its element_type.
void reads_input(Code& code, const std::string& name, const KernelRequest& request, size_t position);
void writes_output(Code& code, const std::string& name, const KernelRequest& request, size_t position = 0);

/// Elements that a kernel reads or writes through strides. The place is that of the first.
struct Strided {
  Place place;
  DType dtype;
  Layout layout;
  size_t alignment;

  static Strided dense(const Place& place, const Type& type) {
    return {place, type.dtype, Layout::dense(type.shape), backend::alignment_of(type.bytes())};
  }
  /// The same as [batch, rows, columns].
  static Strided matrices(const Place& place, const Type& type) {
    const Shape& shape = type.shape;
    return dense(place, {type.dtype, {element_count(shape, 0, type.rank() - 2), shape.end()[-2], shape.back()}});
  }
  static Strided operand(const KernelRequest& request, size_t position) {
    const OperandSpec& spec = request.inputs[position];
    return {input(position), spec.dtype, spec.layout, spec.alignment};
  }

  Strided part(const ir::Region& region) const;

  // Of the matrices that its last two axes make.
  Strided rows(int64_t first, int64_t count) const;
  Strided transposed() const;
};

/// As [batch, rows, columns], in a form that add_product reads. It is copied only if it must be.
Strided as_matrices(Program& program, const Strided& view);

/// result = a b + bias + addend. The factors are from as_matrices, or rows or transposes of such. Each matrix of the
/// result is dense. The addend lies as the result does, and may be the result.
struct MatrixProduct {
  Strided a, b, result;
  std::optional<Strided> bias, addend;
};
void add_product(Program& program, const MatrixProduct& product);

/// How many rows of a matrix that is never held whole are computed at once.
int64_t rows_in_block(int64_t rows, int64_t row_length);

/// Runs the body on each row of a dense matrix, by a team of `kTeam` threads. It sees `row`, the flat positions `start`
/// and `end` of the row, and `first`, from which a thread takes every kTeam-th.
void add_rows(Program& program, Code code, const Shape& shape, const std::string& body);

/// Applies instructions, numbered as in FusedMap, to views of one shape. Each of `to` gets one of the `results`.
void add_map(Program& program, const std::vector<Strided>& from, const std::vector<Strided>& to,
             const std::vector<backend::FusedMap::Instruction>& instructions, const std::vector<size_t>& results);
void add_copy(Program& program, Strided from, Strided to);

/// cuDNN takes dense tensors that are aligned to 16 bytes. Views that are not pass through scratch.
void add_cudnn_call(Program& program, std::string name, std::shared_ptr<LibraryCall> call,
                    const std::vector<Strided>& operands, const std::vector<Strided>& results);

/// Folds the middle axis of [outer, length, inner], in an order that depends on the sizes alone.
struct Reduction {
  ir::Fn fn;
  DType dtype;  // of the result
  int64_t outer, length, inner;
  Place result;
};
void add_reduction(Program& program, const Reduction& reduction, const Place& source, DType source_dtype);

/// The same for computed terms. `term` may use the parameters of `code`, `at` for the flat position, and `k` for the
/// position along the middle axis.
void add_reduction(Program& program, const Reduction& reduction, Code code, const std::string& term);

/// `count` u64 keys in rising order, each of an index in the high half and its position in the low. Indices are int64
/// within [-length, length); one that is not is reported, and its key is all ones.
Place sort_by_index(Program& program, const Place& indices, int64_t count, int64_t length);

/// Declares an epilogue's operands, and gives the statements that apply it to `T value`, which is element `int at` of
/// the result and in its `int column`.
std::string declare_epilogue(Code& code, const KernelRequest& request);

/// The op, or the product within its epilogue.
const ir::Op& product_of(const ir::Op& op);
backend::Epilogue epilogue_of(const ir::Op& op);

/// How many elements a thread takes at once, from a last axis of this length: four if they can be aligned, else one.
int lanes_for(const KernelRequest& request, int64_t length);

/// True if every operand from `first` on is dense.
inline bool all_dense(const KernelRequest& request, size_t first = 0) {
  return std::all_of(request.inputs.begin() + static_cast<int64_t>(first), request.inputs.end(),
                     [](const OperandSpec& operand) { return operand.layout.is_dense(); });
}

}  // namespace burnish::cuda
