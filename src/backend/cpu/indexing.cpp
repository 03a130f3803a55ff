#include "graph/indexing.h"

#include "backend/cpu/kernels.h"
#include "backend/cpu/product.h"
#include "backend/threads.h"

namespace burnish::cpu {
namespace {

// A table [outer, length, inner], and `count` indices into its middle axis.
struct Table {
  Table(const Shape& shape, int64_t axis, const OperandSpec& indices)
      : outer(element_count(shape, 0, axis)),
        length(shape[axis]),
        inner(element_count(shape, axis + 1, std::ssize(shape))),
        count(indices.type().size()) {}

  int64_t outer, length, inner, count;
};

class GatherKernel final : public Kernel {
 public:
  explicit GatherKernel(const KernelRequest& request)
      : table_(request.inputs[0].layout.shape, op_as<ir::Gather>(request)->axis, request.inputs[1]),
        slice_bytes_(table_.inner * size_of(request.inputs[0].dtype)),
        threads_(threads_for(request, request.outputs[0].size())) {}

  std::string_view implementation() const override { return "rows"; }

  void launch(const Arguments& arguments) const override {
    backend::parallel_ranges(threads_, table_.outer * table_.count, [&](int64_t begin, int64_t end, int) {
      int64_t outer = begin / table_.count;
      for (int64_t slice = begin, i = begin % table_.count; slice < end; ++slice) {
        int64_t index = arguments.in<int64_t>(1)[i];
        if (index < 0 || index >= table_.length) index = ir::checked_index(index, table_.length);
        std::byte* to = arguments.out<std::byte>() + slice * slice_bytes_;
        const std::byte* from = arguments.in<std::byte>(0) + (outer * table_.length + index) * slice_bytes_;
        slice_bytes_ == sizeof(float) ? std::memcpy(to, from, sizeof(float)) : std::memcpy(to, from, slice_bytes_);
        if (++i == table_.count) {
          i = 0;
          ++outer;
        }
      }
    });
  }

 private:
  Table table_;
  size_t slice_bytes_;
  int threads_;
};

// Each thread owns a range of the table's rows and reads every index, so repeated indices are summed in their order
// at any thread count.
class ScatterKernel final : public ProductKernel {
 public:
  explicit ScatterKernel(const KernelRequest& request)
      : ProductKernel(request),
        table_(request.outputs[0].shape, product_as<ir::Scatter>(request).axis, request.inputs[1]),
        threads_(threads_for(request, request.outputs[0].size())) {}

  std::string_view implementation() const override { return "rows"; }

  void launch(const Arguments& arguments) const override {
    const float* addend = finish_for(arguments).addend;
    float* y = arguments.out();
    const int64_t inner = table_.inner;
    backend::parallel_ranges(threads_, table_.outer * table_.length, [&](int64_t begin, int64_t end, int) {
      if (addend == nullptr) {
        std::fill(y + begin * inner, y + end * inner, 0.0F);
      } else if (addend != y) {
        std::copy(addend + begin * inner, addend + end * inner, y + begin * inner);
      }
      for (int64_t outer = begin / table_.length; outer * table_.length < end; ++outer) {
        for (int64_t i = 0; i < table_.count; ++i) {
          const int64_t row = outer * table_.length + ir::checked_index(arguments.in<int64_t>(1)[i], table_.length);
          if (row < begin || row >= end) continue;
          const float* update = arguments.in(0) + (outer * table_.count + i) * inner;
          for (int64_t k = 0; k < inner; ++k) y[row * inner + k] += update[k];
        }
      }
    });
  }

 private:
  Table table_;
  int threads_;
};

}  // namespace

KernelPtr make_gather(const KernelRequest& request) {
  return all_dense(request) ? std::make_unique<GatherKernel>(request) : nullptr;
}

KernelPtr make_scatter(const KernelRequest& request) {
  return all_dense(request) ? std::make_unique<ScatterKernel>(request) : nullptr;
}

}  // namespace burnish::cpu
