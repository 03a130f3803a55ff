#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "machine.h"

// D = alpha op(A) op(B) + beta C + bias, column-major, as cuBLASLt's documentation defines it.
using namespace simulator;

struct cublasLtContext {
  int device;
};

namespace {

constexpr size_t kWorkspace = 1000;

struct Operation {
  int kept_bits;
  int32_t transposes_a = CUBLAS_OP_N, transposes_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Matrix {
  bool is_bfloat16;
  int64_t rows, columns, leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  int64_t at(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * batch_stride + column * leading + row;
  }
  size_t span() const { return at(batch - 1, rows - 1, columns - 1) + 1; }
};

// An algorithm relies on all that the heuristic was told: the alignments of A, B, C, D and the bias.
struct Preference {
  uint64_t workspace = 0;
  std::array<uint32_t, 5> alignments{256, 256, 256, 256, 256};
};

template <class T>
T& as(void* handle) {
  return *static_cast<T*>(handle);
}

template <class T>
void take(T& field, const void* value, size_t size) {
  require(size == sizeof(T), "an attribute is given with the wrong size");
  std::memcpy(static_cast<void*>(&field), value, size);
}

cublasStatus_t serve(const Work& body) { return simulator::serve(CUBLAS_STATUS_INVALID_VALUE, body); }

// Gives the length of the sums.
int64_t check_shapes(const Operation& operation, const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& d) {
  const auto [m, k] =
      operation.transposes_a == CUBLAS_OP_N ? std::pair(a.rows, a.columns) : std::pair(a.columns, a.rows);
  const auto [depth, n] =
      operation.transposes_b == CUBLAS_OP_N ? std::pair(b.rows, b.columns) : std::pair(b.columns, b.rows);
  require(k == depth && m == d.rows && n == d.columns && m == c.rows && n == c.columns, "the shapes do not agree");
  require(a.batch == d.batch && b.batch == d.batch && c.batch == d.batch, "the batches do not agree");
  require(a.is_bfloat16 == b.is_bfloat16 && c.is_bfloat16 == d.is_bfloat16 && (a.is_bfloat16 || !d.is_bfloat16) &&
              (!a.is_bfloat16 || operation.kept_bits == 23),
          "cuBLASLt has no such combination of types");
  require(operation.epilogue == CUBLASLT_EPILOGUE_DEFAULT || operation.epilogue == CUBLASLT_EPILOGUE_BIAS,
          "that epilogue is not simulated");
  return k;
}

}  // namespace

const char* cublasLtGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED" : "CUBLAS_STATUS_INVALID_VALUE";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return serve([&] { *handle = new cublasLtContext{current_device()}; });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return serve([&] {
    const bool is_fast = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    require(scale == CUDA_R_32F && (is_fast || compute == CUBLAS_COMPUTE_32F), "only float32 sums are simulated");
    *operation = reinterpret_cast<cublasLtMatmulDesc_t>(new Operation{is_fast ? 10 : 23});
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) {
  return serve([&] { delete &as<Operation>(operation); });
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t size) {
  return serve([&] {
    auto& operation = as<Operation>(handle);
    if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return take(operation.transposes_a, value, size);
    if (attribute == CUBLASLT_MATMUL_DESC_TRANSB) return take(operation.transposes_b, value, size);
    if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return take(operation.epilogue, value, size);
    require(attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER, "that attribute is not simulated");
    take(operation.bias, value, size);
  });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return serve([&] {
    const Matrix matrix{type == CUDA_R_16BF, static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading};
    require((type == CUDA_R_32F || matrix.is_bfloat16) && rows > 0 && columns > 0 && leading >= matrix.rows,
            "a matrix is empty or overlaps itself");
    *layout = reinterpret_cast<cublasLtMatrixLayout_t>(new Matrix(matrix));
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) {
  return serve([&] { delete &as<Matrix>(layout); });
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t size) {
  return serve([&] {
    if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return take(as<Matrix>(layout).batch, value, size);
    require(attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, "that attribute is not simulated");
    take(as<Matrix>(layout).batch_stride, value, size);
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return serve([&] { *preference = reinterpret_cast<cublasLtMatmulPreference_t>(new Preference); });
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return serve([&] { delete &as<Preference>(preference); });
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t size) {
  return serve([&] {
    auto& preference = as<Preference>(handle);
    if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return take(preference.workspace, value, size);
    take(preference.alignments.at(attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES), value, size);
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  if (fails_at("algorithms")) return CUBLAS_STATUS_NOT_SUPPORTED;
  return serve([&] {
    require(handle->device == current_device(), "a handle is used with another device");
    check_shapes(as<Operation>(operation), as<Matrix>(a), as<Matrix>(b), as<Matrix>(c), as<Matrix>(d));
    Preference promised = as<Preference>(preference);
    const auto bias = reinterpret_cast<uintptr_t>(as<Operation>(operation).bias) | 256;
    promised.alignments[4] = bias & -bias;
    results[0] = {.workspaceSize = std::min<size_t>(promised.workspace, kWorkspace), .state = CUBLAS_STATUS_SUCCESS};
    std::ranges::copy(promised.alignments, results[0].algo.data);
    *found = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description, const void* alpha,
                              const void* a_address, cublasLtMatrixLayout_t a_layout, const void* b_address,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c_address,
                              cublasLtMatrixLayout_t c_layout, void* d_address, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  return serve([&] {
    const Operation operation = as<Operation>(description);
    const std::array matrices{as<Matrix>(a_layout), as<Matrix>(b_layout), as<Matrix>(c_layout), as<Matrix>(d_layout)};
    const std::array<const void*, 4> addresses{a_address, b_address, c_address, d_address};
    const int64_t depth = check_shapes(operation, matrices[0], matrices[1], matrices[2], matrices[3]);
    std::array<Elements, 4> data{};
    for (size_t i = 0; i < data.size(); ++i) {
      data[i] =
          Elements::on(handle->device, addresses[i], matrices[i].is_bfloat16, matrices[i].span(), algorithm->data[i]);
      require(matrices[i].batch_stride * (matrices[i].is_bfloat16 ? 2 : 4) % algorithm->data[i] == 0,
              "a later matrix of a batch is less aligned than was promised");
    }
    require(data[3] != data[0] && data[3] != data[1], "D may be C, but not A or B");
    const bool has_bias = operation.epilogue == CUBLASLT_EPILOGUE_BIAS;
    const Elements bias = has_bias ? Elements::on(handle->device, operation.bias, matrices[3].is_bfloat16,
                                                  matrices[3].rows, algorithm->data[4])
                                   : Elements();
    require(workspace_bytes >= kWorkspace, "the workspace is too small");
    void* scribbled = reach_elements<char>(handle->device, workspace, workspace_bytes, 256);
    note("cublasLt");
    if (is_dry()) return;
    stream->enqueue([=, scale = *static_cast<const float*>(alpha), kept = *static_cast<const float*>(beta)] {
      std::memset(scribbled, 0xFF, workspace_bytes);
      const auto& [a, b, c, d] = matrices;
      for (int64_t i = 0; i < d.batch * d.columns * d.rows; ++i) {
        const int64_t row = i % d.rows;
        const int64_t column = i / d.rows % d.columns;
        const int64_t matrix = i / d.rows / d.columns;
        double total = 0;
        for (int64_t k = 0; k < depth; ++k) {
          const float left =
              data[0][operation.transposes_a == CUBLAS_OP_N ? a.at(matrix, row, k) : a.at(matrix, k, row)];
          const float right =
              data[1][operation.transposes_b == CUBLAS_OP_N ? b.at(matrix, k, column) : b.at(matrix, column, k)];
          total += static_cast<double>(rounded(left, operation.kept_bits)) * rounded(right, operation.kept_bits);
        }
        const float added = (kept == 0 ? 0 : kept * data[2][c.at(matrix, row, column)]) + (has_bias ? bias[row] : 0);
        data[3].set(d.at(matrix, row, column), scale * static_cast<float>(total) + added);
      }
    });
  });
}
