#include "backend/cuda/kernels.h"

#include <utility>

namespace burnish::cuda {

using backend::Epilogue;

const ir::Op& product_of(const ir::Op& op) {
  const auto* fused = dynamic_cast<const backend::WithEpilogue*>(&op);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): ops belong to nodes
  return fused != nullptr ? *fused->product : op;
}

Epilogue epilogue_of(const ir::Op& op) {
  const auto* fused = dynamic_cast<const backend::WithEpilogue*>(&op);
  return fused != nullptr ? fused->epilogue : Epilogue();
}

void reads_input(Code& code, const std::string& name, const KernelRequest& request, size_t position) {
  code.reads(name, element_type(request.inputs[position].dtype), input(position));
}

void writes_output(Code& code, const std::string& name, const KernelRequest& request, size_t position) {
  code.writes(name, element_type(request.outputs[position].dtype), output(position));
}

Strided Strided::part(const ir::Region& region) const {
  Layout within = region.in(layout);
  const int64_t bytes = std::exchange(within.offset, 0) * static_cast<int64_t>(size_of(dtype));
  return {place + bytes, dtype, within, backend::alignment_of(alignment | bytes)};
}

Strided Strided::rows(int64_t first, int64_t count) const {
  ir::Region region = ir::Region::whole(layout.shape);
  region.starts.end()[-2] = first;
  region.lengths.end()[-2] = count;
  return part(region);
}

Strided Strided::transposed() const {
  Strided turned = *this;
  for (Axes* axes : {&turned.layout.shape, &turned.layout.strides}) std::swap(axes->end()[-2], axes->back());
  return turned;
}

// Every block reads the whole of the other factor, so it should not be small, and a larger one than this gains little.
int64_t rows_in_block(int64_t rows, int64_t row_length) {
  constexpr int64_t kFewestRows = 128, kMostRows = 512, kUsualElements = 32 << 20, kTile = 64;
  const int64_t wanted = std::clamp(kUsualElements / row_length / kTile * kTile, kFewestRows, kMostRows);
  return std::min({rows, wanted, kMostElements / row_length});
}

void add_rows(Program& program, Code code, const Shape& shape, const std::string& body) {
  constexpr const char* kRow = R"(  const int row = (int)blockIdx.x * (256 / kTeam) + (int)threadIdx.x / kTeam;
  if (row >= rows) return;
  const int start = row * length, first = start + (int)threadIdx.x % kTeam, end = start + length;
)";
  const int64_t length = shape.back();
  const int64_t rows = element_count(shape) / length;
  const int team = length <= 1024 ? 32 : kBlock;
  code.fixed("kTeam", team);
  code.number("rows", rows);
  code.number("length", length);
  program.add(code.for_blocks(ceil_div(rows, kBlock / team), kBlock, kRow + body));
}

std::string declare_epilogue(Code& code, const KernelRequest& request) {
  const Epilogue epilogue = epilogue_of(*request.op);
  std::string text;
  if (epilogue.bias) {
    reads_input(code, "bias", request, Epilogue::kBiasPosition);
    text += "value += bias[column]; ";
  }
  if (epilogue.addend) {
    reads_input(code, "addend", request, epilogue.addend_position());
    text += "value += addend[at]; ";
  }
  if (epilogue.limit == Epilogue::Limit::None) return text;
  code.real("low", epilogue.low);
  code.real("high", epilogue.high);
  if (epilogue.limit == Epilogue::Limit::Clamp) return text + "value = smaller(larger(value, low), high);";
  reads_input(code, "gating", request, epilogue.gate_position());
  return text + "value = gate(value, (T)gating[at], low, high);";
}

void add_cudnn_call(Program& program, std::string name, std::shared_ptr<LibraryCall> call,
                    const std::vector<Strided>& operands, const std::vector<Strided>& results) {
  std::vector<Place> tensors;
  const auto staged = [&](const Strided& view) -> std::optional<Strided> {
    const Type type{view.dtype, view.layout.shape};
    const bool is_usable = view.alignment >= 16 && view.layout.is_dense();
    tensors.push_back(is_usable ? view.place : program.scratch(type.bytes()));
    return is_usable ? std::nullopt : std::optional(Strided::dense(tensors.back(), type));
  };
  for (const Strided& operand : operands) {
    if (const auto copy = staged(operand)) add_copy(program, operand, *copy);
  }
  std::vector<std::optional<Strided>> written(results.size());
  std::ranges::transform(results, written.begin(), staged);
  program.add(std::move(name), std::move(call), tensors);
  for (size_t i = 0; i < results.size(); ++i) {
    if (written[i]) add_copy(program, *written[i], results[i]);
  }
}

int lanes_for(const KernelRequest& request, int64_t length) {
  const auto is_aligned = [](const OperandSpec& operand) {
    return operand.alignment >= std::min<size_t>(4 * size_of(operand.dtype), 16);
  };
  return length % 4 == 0 && std::ranges::all_of(request.inputs, is_aligned) ? 4 : 1;
}

}  // namespace burnish::cuda
