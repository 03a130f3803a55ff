// Kernels over the vector of a sparse matrix's values.
#include "backend/cpu/simd/rows.h"
#include "backend/cpu/sparse/factories.h"
#include "backend/cpu/sparse/shares.h"
#include "graph/indexing.h"
#include "ops/sparse/row_softmax.h"

namespace burnish::cpu {
namespace {

template <template <class> class KernelOf>
KernelPtr for_value_dtype(const KernelRequest& request) {
  if (!all_dense(request)) return nullptr;
  const DType dtype = request.outputs[0].dtype;
  if (dtype == DType::Float32) return std::make_unique<KernelOf<float>>(request);
  if (dtype == DType::Float64) return std::make_unique<KernelOf<double>>(request);
  if (dtype == DType::Complex64) return std::make_unique<KernelOf<std::complex<float>>>(request);
  return std::make_unique<KernelOf<std::complex<double>>>(request);
}

class EntryKernel : public Kernel {
 public:
  explicit EntryKernel(const KernelRequest& request)
      : given_(request.inputs[0].type().size()),
        made_(request.outputs[0].size()),
        threads_(threads_for(request, made_)) {}

  std::string_view implementation() const override { return "entries"; }

 protected:
  static int64_t checked(int64_t index, int64_t length) {
    return static_cast<uint64_t>(index) < static_cast<uint64_t>(length) ? index : ir::checked_index(index, length);
  }

  int64_t given_, made_;
  int threads_;
};

template <class T>
class EntryGather final : public EntryKernel {
 public:
  using EntryKernel::EntryKernel;

  void launch(const Arguments& arguments) const override {
    const auto* x = arguments.in<T>(0);
    const auto* sources = arguments.in<int64_t>(1);
    auto* y = arguments.out<T>();
    backend::parallel_ranges(threads_, made_, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) y[i] = x[checked(sources[i], given_)];
    });
  }
};

// Each thread owns a range of the sums and reads every index, so their order is the same at any thread count.
template <class T>
class EntrySum final : public EntryKernel {
 public:
  using EntryKernel::EntryKernel;

  void launch(const Arguments& arguments) const override {
    const auto* x = arguments.in<T>(0);
    const auto* targets = arguments.in<int64_t>(1);
    auto* y = arguments.out<T>();
    backend::parallel_ranges(threads_, made_, [&](int64_t begin, int64_t end, int) {
      std::fill(y + begin, y + end, T{});
      for (int64_t i = 0; i < given_; ++i) {
        if (const int64_t target = checked(targets[i], made_); target >= begin && target < end) y[target] += x[i];
      }
    });
  }
};

template <class Real>
class Conjugate final : public EntryKernel {
 public:
  using EntryKernel::EntryKernel;

  bool may_overwrite(size_t, size_t) const override { return true; }

  void launch(const Arguments& arguments) const override {
    const auto* x = arguments.in<Real>(0);
    auto* y = arguments.out<Real>();
    backend::parallel_ranges(threads_, made_, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = 2 * begin; i < 2 * end; i += 2) {
        y[i] = x[i];
        y[i + 1] = -x[i + 1];
      }
    });
  }
};

class RowSoftmax final : public Kernel {
 public:
  RowSoftmax(const KernelRequest& request, csr::PatternPtr pattern)
      : pattern_(std::move(pattern)),
        is_backward_(request.inputs.size() == 2),
        threads_(threads_for(request, 4 * pattern_->entries())),
        cuts_(cut_by_entries(*pattern_, threads_)) {}

  std::string_view implementation() const override { return "highway"; }
  bool may_overwrite(size_t, size_t) const override { return true; }

  void launch(const Arguments& arguments) const override {
    take_shares(threads_, threads_, [&](int64_t share, int) {
      for (int64_t row = cuts_[share]; row < cuts_[share + 1]; ++row) {
        const int64_t at = pattern_->offset(row);
        const int64_t count = pattern_->offset(row + 1) - at;
        if (count == 0) continue;
        if (is_backward_) {
          routines_.softmax_backward(false, arguments.in(0) + at, arguments.in(1) + at, count, arguments.out() + at);
        } else {
          routines_.softmax(false, arguments.in(0) + at, count, arguments.out() + at);
        }
      }
    });
  }

 private:
  const simd::RowRoutines& routines_ = simd::row_routines();
  csr::PatternPtr pattern_;
  bool is_backward_;
  int threads_;
  Cuts cuts_;
};

}  // namespace

KernelPtr make_entry_gather(const KernelRequest& request) { return for_value_dtype<EntryGather>(request); }
KernelPtr make_entry_sum(const KernelRequest& request) { return for_value_dtype<EntrySum>(request); }

KernelPtr make_conjugate(const KernelRequest& request) {
  if (!all_dense(request)) return nullptr;
  if (request.outputs[0].dtype == DType::Complex64) return std::make_unique<Conjugate<float>>(request);
  return std::make_unique<Conjugate<double>>(request);
}

KernelPtr make_sparse_softmax(const KernelRequest& request) {
  if (!all_dense(request)) return nullptr;
  const auto* forward = op_as<ir::SparseSoftmax>(request);
  return std::make_unique<RowSoftmax>(
      request, forward != nullptr ? forward->pattern : op_as<ir::SparseSoftmaxBackward>(request)->pattern);
}

}  // namespace burnish::cpu
