#include "cuda/cudnn_graph.h"

#include <algorithm>

namespace burnish::cuda {
namespace {

using Home = OperationGraph::Tensor::Home;

constexpr size_t kMostEngines = 16;

std::vector<cudnnBackendDescriptor_t> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::handle);
  return handles;
}

OperationGraph::Lengths dense_strides(const OperationGraph::Lengths& lengths) {
  return {lengths[1] * lengths[2] * lengths[3], lengths[2] * lengths[3], lengths[3], 1};
}

Descriptor describe(const OperationGraph::Tensor& tensor) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, tensor.type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, std::vector(tensor.lengths.begin(), tensor.lengths.end()))
      .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, std::vector(tensor.strides.begin(), tensor.strides.end()))
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, tensor.id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{tensor.home == Home::Host ? 4 : 16})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, tensor.home == Home::Registers)
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, tensor.home == Home::Host)
      .finalize();
}

bool is_deterministic(const Descriptor& configuration) {
  const Descriptor engine = configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  const auto notes = engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  return std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) == 0;
}

// The workspace holds the graph's scratch tensors, and then cuDNN's own.
class GraphCall final : public LibraryCall {
 public:
  GraphCall(const Queue& queue, cudnnHandle_t handle, Descriptor plan, OperationGraph::Bindings bindings)
      : queue_(queue), handle_(handle), plan_(std::move(plan)), bindings_(std::move(bindings)) {}

  size_t workspace_bytes() const override {
    return bindings_.scratch_bytes +
           plan_.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, std::vector<int64_t>(1)).at(0);
  }

  void launch(void* const* tensors, void* workspace) override {
    const InContext scope(queue_.context);
    auto* scratch = static_cast<std::byte*>(workspace);
    std::vector<int64_t> ids = bindings_.arguments;
    std::vector<void*> addresses(tensors, tensors + ids.size());
    for (auto& [id, number] : bindings_.numbers) {
      ids.push_back(id);
      addresses.push_back(&number);
    }
    for (const auto& [id, offset] : bindings_.scratch) {
      ids.push_back(id);
      addresses.push_back(scratch + offset);
    }
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, scratch + bindings_.scratch_bytes)
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids)
        .finalize();
    cudnn().cudnnBackendExecute(handle_, plan_.handle(), pack.handle());
  }

 private:
  Queue queue_;
  cudnnHandle_t handle_;
  Descriptor plan_;
  OperationGraph::Bindings bindings_;
};

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t made = nullptr;
  cudnn().cudnnBackendCreateDescriptor(type, &made);
  handle_ = {made, cudnn().cudnnBackendDestroyDescriptor.attempt};
}

Descriptor& Descriptor::set_array(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                                  const void* values) {
  cudnn().cudnnBackendSetAttribute(handle(), name, type, count, values);
  return *this;
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& others) {
  held_.push_back(std::make_shared<std::vector<Descriptor>>(others));
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles_of(others));
}

Descriptor& Descriptor::finalize() {
  cudnn().cudnnBackendFinalize(handle());
  return *this;
}

std::vector<Descriptor> Descriptor::get(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                        size_t most) const {
  std::vector<Descriptor> results;
  while (results.size() < most) results.emplace_back(type).held_.push_back(std::make_shared<Descriptor>(*this));
  const auto count = std::ssize(get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles_of(results)));
  results.erase(results.begin() + count, results.end());
  return results;
}

OperationGraph::Tensor OperationGraph::Tensor::transposed() const {
  Tensor result = *this;
  std::swap(result.lengths[2], result.lengths[3]);
  std::swap(result.strides[2], result.strides[3]);
  return result;
}

OperationGraph::Tensor OperationGraph::argument(cudnnDataType_t type, const Lengths& lengths, const Lengths& strides) {
  return {bindings_.arguments.emplace_back(++last_id_), Home::Argument, type, lengths, strides};
}

OperationGraph::Tensor OperationGraph::argument(cudnnDataType_t type, const Lengths& lengths) {
  return argument(type, lengths, dense_strides(lengths));
}

OperationGraph::Tensor OperationGraph::in_registers(const Lengths& lengths, cudnnDataType_t type) {
  return {++last_id_, Home::Registers, type, lengths, dense_strides(lengths)};
}

OperationGraph::Tensor OperationGraph::in_scratch(const Lengths& lengths) {
  constexpr size_t kStep = LibraryCall::kWorkspaceAlignment;
  Tensor tensor = in_registers(lengths);
  tensor.home = Home::Scratch;
  bindings_.scratch.emplace_back(tensor.id, bindings_.scratch_bytes);
  bindings_.scratch_bytes += (lengths[0] * tensor.strides[0] * sizeof(float) + kStep - 1) / kStep * kStep;
  return tensor;
}

OperationGraph::Tensor OperationGraph::number(float value) {
  Tensor tensor = in_registers({1, 1, 1, 1});
  tensor.home = Home::Host;
  bindings_.numbers.emplace_back(tensor.id, value);
  return tensor;
}

OperationGraph::Tensor OperationGraph::matmul(const Tensor& a, const Tensor& b, std::optional<Tensor> result) {
  if (!result) result = in_registers({a.lengths[0], a.lengths[1], a.lengths[2], b.lengths[3]});
  Descriptor kind(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
  kind.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT).finalize();
  operations_.emplace_back(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, {kind})
      .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, {describe(a)})
      .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, {describe(b)})
      .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, {describe(*result)})
      .finalize();
  return *result;
}

OperationGraph::Tensor OperationGraph::map(cudnnPointwiseMode_t mode, const std::vector<Tensor>& operands,
                                           std::optional<Tensor> result) {
  if (!result) result = in_registers(operands[0].lengths);
  Descriptor kind(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  kind.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .finalize();
  Descriptor& operation = operations_.emplace_back(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                              .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {kind})
                              .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {describe(operands[0])})
                              .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {describe(*result)});
  if (operands.size() > 1) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {describe(operands[1])});
  operation.finalize();
  return *result;
}

OperationGraph::Tensor OperationGraph::reduce_rows(cudnnReduceTensorOp_t mode, const Tensor& x) {
  const Tensor result = in_registers({x.lengths[0], x.lengths[1], x.lengths[2], 1});
  Descriptor kind(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  kind.set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, mode)
      .finalize();
  operations_.emplace_back(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, {kind})
      .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, {describe(x)})
      .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, {describe(result)})
      .finalize();
  return result;
}

// To cuDNN that is a reshape: the same memory under other lengths and strides.
OperationGraph::Tensor OperationGraph::transpose_to_bfloat16(const Tensor& x) {
  const Tensor swapped = x.transposed();
  const Tensor result{++last_id_, Home::Registers, CUDNN_DATA_BFLOAT16, swapped.lengths, swapped.strides};
  operations_.emplace_back(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, {describe(x)})
      .set(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, {describe(result)})
      .finalize();
  return result;
}

Planned OperationGraph::plan(const Queue& queue, cudnnHandle_t handle) const {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations_)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .finalize();
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {graph})
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
      .finalize();
  std::string refusal = "its heuristic offers no deterministic engine";
  // The list is in order of expected speed, and may hold engines that cannot do the work.
  for (const Descriptor& configuration :
       heuristic.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostEngines)) {
    if (!is_deterministic(configuration)) continue;
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {configuration});
    const cudnnStatus_t status = cudnn().cudnnBackendFinalize.attempt(plan.handle());
    if (status == CUDNN_STATUS_SUCCESS) return {std::make_shared<GraphCall>(queue, handle, plan, bindings_)};
    refusal = "its last engine gave " + cudnn().describe(status);
  }
  return {nullptr, refusal};
}

}  // namespace burnish::cuda
