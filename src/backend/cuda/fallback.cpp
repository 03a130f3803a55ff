#include "backend/cuda/fallback.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <set>

#include "backend/operands.h"
#include "core/device.h"
#include "core/environment.h"
#include "core/errors.h"
#include "graph/reference.h"

namespace burnish::cuda {
namespace {

using backend::KernelRequest;

// These are sequential by nature, or rare.
constexpr auto kHostOps = std::to_array<std::string_view>(
    {"AssignCells", "BitCast", "CountGrams", "CouplePairs", "DecodeImage", "FindDistinct", "FindKeys", "ListNonzero",
     "MatchAnchors", "MatchQueries", "MeasureImage", "PackCodes", "RequireKnown", "SuppressOverlaps", "UnpackCodes",
     "WalkTrees"});

std::mutex mutex;
std::set<std::string> kinds;
std::map<std::string, std::pair<double, std::string>> largest_declined;  // by library and refusal

class FallbackKernel final : public backend::Kernel {
 public:
  FallbackKernel(const Device& device, KernelRequest request) : device_(device), request_(std::move(request)) {}

  std::string_view implementation() const override { return "cpu"; }
  bool is_recordable() const override { return false; }

  void launch(const backend::Arguments& arguments) const override {
    const Arrays results = ir::evaluate(*request_.op, backend::read_operands(&device_, request_, arguments));
    for (size_t i = 0; i < results.size(); ++i)
      device_.upload(arguments.outputs[i], results[i].data(), results[i].bytes());
  }

 private:
  const Device& device_;
  KernelRequest request_;
};

std::optional<DType> rare_dtype_in(const KernelRequest& request) {
  std::vector<DType> dtypes;
  std::ranges::transform(request.inputs, std::back_inserter(dtypes), &backend::OperandSpec::dtype);
  std::ranges::transform(request.outputs, std::back_inserter(dtypes), &Type::dtype);
  // DType lists the complex and the narrow types last.
  const DType last = std::ranges::max(dtypes);
  return last >= DType::Complex64 ? std::optional(last) : std::nullopt;
}

void report(const KernelRequest& request, bool is_oversized) {
  std::string kind(request.op->name());
  const auto rare = rare_dtype_in(request);
  const bool is_listed = rare || is_oversized || std::ranges::count(kHostOps, kind) > 0;
  kind += is_oversized ? " on two billion elements or more"
                       : fmt::format(" on {}", rare.value_or(request.outputs[0].dtype));
  if (!is_listed && is_switched_on("BURNISH_CUDA_STRICT")) {
    fail("{} has no CUDA kernel, and BURNISH_CUDA_STRICT forbids running it on the CPU", kind);
  }
  const std::scoped_lock lock(mutex);
  kinds.insert(kind);
}

}  // namespace

backend::KernelPtr make_fallback(const Device& device, const KernelRequest& request, bool is_oversized) {
  // A guard computes nothing: its job is to show a value to the host.
  if (request.op->name() != "Guard") report(request, is_oversized);
  return std::make_unique<FallbackKernel>(device, request);
}

std::vector<std::string> fallbacks() {
  const std::scoped_lock lock(mutex);
  return {kinds.begin(), kinds.end()};
}

void report_declined(std::string_view library, const std::string& subject, const std::string& refusal,
                     double multiplications) {
  const std::string sentence = fmt::format("{} declined {}: {}", library, subject, refusal);
  if (multiplications >= kLargeProduct && is_switched_on("BURNISH_CUDA_STRICT"))
    fail("{}. BURNISH_CUDA_STRICT forbids slower kernels in its place", sentence);
  const std::scoped_lock lock(mutex);
  auto& largest = largest_declined[std::string(library) + refusal];
  largest = std::max(largest, {multiplications, sentence});
}

std::vector<std::string> declined_calls() {
  const std::scoped_lock lock(mutex);
  std::vector<std::string> sentences;
  sentences.reserve(largest_declined.size());
  for (const auto& [reason, largest] : largest_declined) sentences.push_back(largest.second);
  return sentences;
}

}  // namespace burnish::cuda
