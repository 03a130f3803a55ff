#include "backend/cpu/kernels.h"
#include "backend/threads.h"
#include "graph/assembly.h"

namespace burnish::cpu {
namespace {

// Copies each operand into its region of the output: Copy, Concat and Embed.
class CopyKernel final : public Kernel {
 public:
  CopyKernel(const KernelRequest& request, const std::vector<ir::Region>& regions, bool clears)
      : cleared_bytes_(clears ? static_cast<int64_t>(request.outputs[0].bytes()) : 0),
        threads_(threads_for(request, request.outputs[0].size())) {
    const Type& output = request.outputs[0];
    for (size_t i = 0; i < regions.size(); ++i) {
      copies_.emplace_back(regions[i].in(Layout::dense(output.shape)), request.inputs[i].layout, size_of(output.dtype));
    }
  }

  std::string_view implementation() const override { return "strided"; }

  void launch(const Arguments& arguments) const override {
    if (cleared_bytes_ > 0) {
      backend::parallel_ranges(threads_, cleared_bytes_, [&](int64_t begin, int64_t end, int) {
        std::memset(arguments.out<std::byte>() + begin, 0, end - begin);
      });
    }
    backend::parallel(threads_, [&](int thread) {
      for (size_t i = 0; i < copies_.size(); ++i) {
        const int64_t parts = copies_[i].parts();
        copies_[i](arguments.outputs[0], arguments.inputs[i], backend::share_begin(parts, threads_, thread),
                   backend::share_begin(parts, threads_, thread + 1));
      }
    });
  }

 private:
  std::vector<StridedCopy> copies_;
  int64_t cleared_bytes_;
  int threads_;
};

}  // namespace

KernelPtr make_copy(const KernelRequest& request) {
  std::vector<ir::Region> regions{ir::Region::whole(request.outputs[0].shape)};
  const auto* embed = op_as<ir::Embed>(request);
  if (embed != nullptr) regions = {embed->region};
  if (const auto* concat = op_as<ir::Concat>(request)) {
    Types types;
    for (const OperandSpec& input : request.inputs) types.push_back(input.type());
    regions = concat->regions(types);
  }
  return std::make_unique<CopyKernel>(request, regions, embed != nullptr);
}

}  // namespace burnish::cpu
