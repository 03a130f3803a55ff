#include <cublasLt.h>

#include "cuda/libraries.h"

namespace burnish::cuda {
namespace {

// What NVIDIA recommends for Hopper, and more than earlier GPUs use.
constexpr uint64_t kMostProductWorkspace = uint64_t{32} << 20;

struct Cublas {
  Library library{fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR), "cuBLASLt", "install the CUDA toolkit"};

  std::string describe(cublasStatus_t status) const {
    return library.find<decltype(::cublasLtGetStatusName)>("cublasLtGetStatusName")(status);
  }

  BURNISH_ENTRY(Cublas, cublasLtCreate);
  BURNISH_ENTRY(Cublas, cublasLtMatmulDescCreate);
  BURNISH_ENTRY(Cublas, cublasLtMatmulDescDestroy);
  BURNISH_ENTRY(Cublas, cublasLtMatmulDescSetAttribute);
  BURNISH_ENTRY(Cublas, cublasLtMatrixLayoutCreate);
  BURNISH_ENTRY(Cublas, cublasLtMatrixLayoutDestroy);
  BURNISH_ENTRY(Cublas, cublasLtMatrixLayoutSetAttribute);
  BURNISH_ENTRY(Cublas, cublasLtMatmulPreferenceCreate);
  BURNISH_ENTRY(Cublas, cublasLtMatmulPreferenceDestroy);
  BURNISH_ENTRY(Cublas, cublasLtMatmulPreferenceSetAttribute);
  BURNISH_ENTRY(Cublas, cublasLtMatmulAlgoGetHeuristic);
  BURNISH_ENTRY(Cublas, cublasLtMatmul);
};
const Cublas& cublas() { return loaded<Cublas>(); }

cublasComputeType_t compute_type(Precision precision) {
  return precision == Precision::TensorFloat32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// The transpose of a matrix of `rows` and `columns`, as it lies in memory. A column-major one needs CUBLAS_OP_T too.
Owned<cublasLtMatrixLayout_t> layout_of(const ProductCall::Matrix& matrix, bool is_bfloat16, int64_t batch,
                                        int64_t rows, int64_t columns) {
  auto layout = create<cublasLtMatrixLayout_t>(
      cublas().cublasLtMatrixLayoutCreate, cublas().cublasLtMatrixLayoutDestroy, is_bfloat16 ? CUDA_R_16BF : CUDA_R_32F,
      matrix.is_column_major ? rows : columns, matrix.is_column_major ? columns : rows, matrix.leading);
  if (batch == 1) return layout;
  const auto count = static_cast<int32_t>(batch);
  cublas().cublasLtMatrixLayoutSetAttribute(layout.get(), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count);
  cublas().cublasLtMatrixLayoutSetAttribute(layout.get(), CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                            &matrix.batch_stride, sizeof(int64_t));
  return layout;
}

// cuBLASLt is column-major, where a row-major result is its own transpose. So it computes the transpose of b times
// the transpose of a, and the bias runs down the rows, which is the one way that its epilogue takes.
class Product final : public LibraryCall {
 public:
  Product(const Queue& queue, cublasLtHandle_t handle, const ProductCall& call)
      : queue_(queue),
        handle_(handle),
        operation_(create<cublasLtMatmulDesc_t>(cublas().cublasLtMatmulDescCreate, cublas().cublasLtMatmulDescDestroy,
                                                compute_type(call.precision), CUDA_R_32F)),
        a_(layout_of(call.a, call.precision == Precision::BFloat16, call.batch, call.m, call.k)),
        b_(layout_of(call.b, call.precision == Precision::BFloat16, call.batch, call.k, call.n)),
        result_(
            layout_of({false, call.n, call.result_batch_stride, 0}, call.gives_bfloat16, call.batch, call.m, call.n)) {
    set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, call.b.is_column_major ? CUBLAS_OP_T : CUBLAS_OP_N);
    set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, call.a.is_column_major ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (call.bias_alignment == 0) return;
    set<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    // The heuristic reads nothing there, but takes the bias's alignment from the address.
    set<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, pointer_to(call.bias_alignment));
  }

  // Gives why there is none.
  std::string choose_algorithm(const ProductCall& call) {
    const auto preference = create<cublasLtMatmulPreference_t>(cublas().cublasLtMatmulPreferenceCreate,
                                                               cublas().cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      cublas().cublasLtMatmulPreferenceSetAttribute(preference.get(), attribute, &value, sizeof value);
    };
    // Every matrix of a batch must be aligned, not only the first.
    const auto alignment = [&](uint32_t first, int64_t batch_stride, bool is_bfloat16) {
      const uint32_t bits = first | (call.batch == 1 ? 0 : static_cast<uint32_t>(batch_stride * (is_bfloat16 ? 2 : 4)));
      return bits & -bits;
    };
    const bool reads_bfloat16 = call.precision == Precision::BFloat16;
    const uint32_t addend = call.addend_alignment != 0 ? call.addend_alignment : call.result_alignment;
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostProductWorkspace);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
           alignment(call.b.alignment, call.b.batch_stride, reads_bfloat16));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
           alignment(call.a.alignment, call.a.batch_stride, reads_bfloat16));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
           alignment(addend, call.result_batch_stride, call.gives_bfloat16));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES,
           alignment(call.result_alignment | call.bias_alignment, call.result_batch_stride, call.gives_bfloat16));
    int found = 0;
    const auto& heuristic = cublas().cublasLtMatmulAlgoGetHeuristic;
    const cublasStatus_t status = heuristic.attempt(handle_, operation_.get(), b_.get(), a_.get(), result_.get(),
                                                    result_.get(), preference.get(), 1, &choice_, &found);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return "its heuristic gave " + cublas().describe(status);
    heuristic.check(status);
    return found > 0 && choice_.state == CUBLAS_STATUS_SUCCESS ? "" : "its heuristic found no algorithm";
  }

  size_t workspace_bytes() const override { return choice_.workspaceSize; }

  void launch(void* const* tensors, void* workspace) override {
    void* result = tensors[4];
    const InContext scope(queue_.context);
    if (tensors[2] != nullptr) set<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, tensors[2]);
    const float one = 1;
    const float beta = tensors[3] != nullptr ? 1 : 0;
    cublas().cublasLtMatmul(handle_, operation_.get(), &one, tensors[1], b_.get(), tensors[0], a_.get(), &beta,
                            tensors[3] != nullptr ? tensors[3] : result, result_.get(), result, result_.get(),
                            &choice_.algo, workspace, choice_.workspaceSize, queue_.stream);
  }

 private:
  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    cublas().cublasLtMatmulDescSetAttribute(operation_.get(), attribute, static_cast<const void*>(&value), sizeof(T));
  }

  Queue queue_;
  cublasLtHandle_t handle_;
  Owned<cublasLtMatmulDesc_t> operation_;
  Owned<cublasLtMatrixLayout_t> a_, b_, result_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

Planned plan_with_cublas(const Queue& queue, void*& handle, const ProductCall& call) {
  const InContext scope(queue.context);
  auto* own = static_cast<cublasLtHandle_t>(handle);
  if (own == nullptr) cublas().cublasLtCreate(&own);
  handle = own;
  const auto product = std::make_shared<Product>(queue, own, call);
  const std::string refusal = product->choose_algorithm(call);
  return {refusal.empty() ? product : nullptr, refusal};
}

}  // namespace burnish::cuda
