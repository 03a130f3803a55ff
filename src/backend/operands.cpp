#include "backend/operands.h"

#include "core/device.h"

namespace burnish::backend {

std::pair<int64_t, int64_t> span_of(const Layout& layout) {
  if (element_count(layout.shape) == 0) return {0, 0};
  std::pair<int64_t, int64_t> span{0, 1};
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const int64_t reach = (layout.shape[axis] - 1) * layout.strides[axis];
    (reach < 0 ? span.first : span.second) += reach;
  }
  return span;
}

Array read_operand(const Device* device, const OperandSpec& spec, const void* pointer) {
  const auto width = static_cast<int64_t>(size_of(spec.dtype));
  Array spanned;
  if (device != nullptr) {
    const auto [low, high] = span_of(spec.layout);
    spanned = Array::uninitialized({spec.dtype, {high - low}});
    device->download(spanned.data(), static_cast<const std::byte*>(pointer) + low * width, spanned.bytes());
    if (spec.layout.is_dense()) return spanned.reshaped(spec.layout.shape);
    pointer = spanned.data() - low * width;
  }
  Array result = Array::uninitialized(spec.type());
  StridedCopy(Layout::dense(spec.layout.shape), spec.layout, width)(result.data(), pointer);
  return result;
}

Arrays read_operands(const Device* device, const KernelRequest& request, const Arguments& arguments) {
  Arrays inputs;
  for (size_t i = 0; i < request.inputs.size(); ++i) {
    inputs.push_back(read_operand(device, request.inputs[i], arguments.inputs[i]));
  }
  return inputs;
}

}  // namespace burnish::backend
