#pragma once

#include "burnish/model.h"
#include "burnish/operations.h"
#include "burnish/trainer.h"
#include "data/table.h"
#include "graph/tracing.h"
#include "runtime/function.h"

// The ways between the public types and those inside.
namespace burnish {

struct detail::Access {
  using TensorState = Tensor::State;
  using ModelState = Model::State;

  static Tensor tensor(std::shared_ptr<TensorState> state) { return Tensor(std::move(state)); }
  static TensorState& state(const Tensor& tensor) { return *tensor.state_; }
  static ModelState& state(Model& model) { return *model.state_; }
  static const ModelState& state(const Model& model) { return *model.state_; }
  static Model model(std::unique_ptr<ModelState> state) { return Model(std::move(state)); }
  static Trainer trainer(const Model& model, const TrainOptions& options);
  static const data::Table& table(const Dataset& dataset);
  static const std::optional<Tensor>& tensor_in(const Operand& operand) { return operand.tensor_; }
  static double number_in(const Operand& operand) { return operand.number_; }
};

namespace api {

Tensor tensor_of(const ir::Value& value);
Tensor tensor_of(const Array& array);
Tensors tensors_of(const ir::Values& values);

ir::Value value_of(const Tensor& tensor);
ir::Values values_of(const Tensors& tensors);

/// An absent value for no tensor.
inline ir::Value value_of(const std::optional<Tensor>& tensor) { return tensor ? value_of(*tensor) : ir::Value(); }

/// These compute the tensors if need be, and give them in host memory.
Array array_of(const Tensor& tensor);
Arrays arrays_of(const Tensors& tensors);

/// Resolved.
runtime::Target target_of(const ExecutionOptions& options);

inline const data::Table& table_of(const Dataset& dataset) { return detail::Access::table(dataset); }

}  // namespace api
}  // namespace burnish
