#include <utility>

#include "backend/cuda/kernels.h"
#include "graph/assembly.h"

namespace burnish::cuda {
namespace {

// The same bytes as unsigned integers, so that one kernel moves every dtype of a width.
void view_as_bits(Strided& view) {
  const size_t width = size_of(view.dtype);
  if (width > sizeof(uint64_t)) {
    for (int64_t& stride : view.layout.strides) stride *= 2;
    view.layout.shape.push_back(2);
    view.layout.strides.push_back(1);
  }
  if (width >= 4) {
    view.dtype = width == 4 ? DType::UInt32 : DType::UInt64;
  } else {
    view.dtype = width == 2 ? DType::UInt16 : DType::UInt8;
  }
}

Strided part_of(const Strided& whole, const ir::Region& region) {
  Layout layout = region.in(whole.layout);
  const int64_t bytes = std::exchange(layout.offset, 0) * static_cast<int64_t>(size_of(whole.dtype));
  return {whole.place + bytes, whole.dtype, layout, backend::alignment_of(whole.alignment | bytes)};
}

void add_zeros(Program& program, const Place& place, size_t bytes) {
  const size_t width = std::min<size_t>(backend::alignment_of(bytes), 16);
  Code code("zeros");
  code.fixed("kWidth", static_cast<int64_t>(width));
  code.writes("y", "u8", place);
  program.add(code.for_each(static_cast<int64_t>(bytes / width), "  ((Pack<u8, kWidth>*)y)[i] = Pack<u8, kWidth>{};"));
}

}  // namespace

void add_copy(Program& program, Strided from, Strided to) {
  view_as_bits(from);
  view_as_bits(to);
  add_map(program, {from}, {to}, {}, {0});
}

bool make_copy(Program& program, const KernelRequest& request) {
  const Strided whole = Strided::dense(output(0), request.outputs[0]);
  std::vector<ir::Region> regions{ir::Region::whole(whole.layout.shape)};
  if (const auto* concat = dynamic_cast<const ir::Concat*>(request.op.get())) {
    Types types;
    std::ranges::transform(request.inputs, std::back_inserter(types), &OperandSpec::type);
    regions = concat->regions(types);
  } else if (const auto* embed = dynamic_cast<const ir::Embed*>(request.op.get())) {
    add_zeros(program, output(0), request.outputs[0].bytes());
    regions = {embed->region};
  }
  for (size_t i = 0; i < regions.size(); ++i)
    add_copy(program, Strided::operand(request, i), part_of(whole, regions[i]));
  return true;
}

}  // namespace burnish::cuda
