#pragma once

#include <optional>
#include <span>

#include "burnish/answer.h"
#include "burnish/dataset.h"
#include "burnish/execution.h"
#include "burnish/generation.h"
#include "burnish/training.h"

namespace burnish {

class Trainer;

/// Gives one batch after another, each with its target, and nothing at the end of an epoch. It then starts again.
using Batches = std::function<std::optional<Dataset>()>;

/// What a model's file declares.
struct ModelInfo {
  struct Port {
    std::string name;
    DType dtype = DType::Float32;

    /// -1 where a length is free. Absent where even the rank is.
    std::optional<Shape> shape;

    /// For people to read, such as "float32[batch,3,224,224]".
    std::string type;
  };

  struct Weight {
    std::string name;
    DType dtype = DType::Float32;
    Shape shape;
    bool trains = false;
    std::string reason;  // why it does or does not

    /// A readable name from its layer, where its own is not. Patterns match either.
    std::string alias;
  };

  struct Operator {
    std::string name;
    int64_t count = 0;
    bool supported = true;
  };

  int64_t opset = 0;
  std::vector<Port> inputs, outputs;
  std::vector<Weight> weights;
  std::vector<Operator> operators;

  /// The names of the classes, in order, if the file has them.
  std::vector<std::string> classes;

  /// For a tuned model: its task, and as JSON all that was decided about its inputs. Otherwise both are empty.
  std::string task;
  std::string recipe;
};

/// An ONNX model and its weights. Several threads may call its const methods at once.
///
/// Inputs are converted to the dtypes that the model takes, unless that would change a value by more than rounding.
/// Each method compiles for the shapes that it is given, and `run`, `vjp` and `jvp` keep what they compiled.
class BURNISH_API Model {
 public:
  /// The path may be a folder that holds the file.
  /// A model with unsupported operators loads, so that it can be inspected; running it is an InputError that lists
  /// them.
  static Model load(const std::string& path, const ExecutionOptions& options = {});
  static Model load(std::span<const std::byte> bytes, const ExecutionOptions& options = {});

  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  /// Training and `load_adapter` can change it, and end the life of references into it.
  const ModelInfo& info() const;

  /// Every stored tensor as it is now, whether it trains or not.
  TensorMap weights() const;

  /// Replaces some weights, by name or alias. Each must have its shape. Nothing changes unless all do.
  void set_weights(const TensorMap& weights);

  /// Outputs by name, from inputs by name. Inside a transform it is differentiated or compiled with the rest.
  TensorMap run(const TensorMap& inputs) const;

  /// Reverse mode: from cotangents by output name, the gradients of the inputs and weights named in `wrt`.
  TensorMap vjp(const TensorMap& inputs, const TensorMap& cotangents, const std::vector<std::string>& wrt) const;

  /// Forward mode: from tangents by input or weight name, the tangents of all outputs.
  TensorMap jvp(const TensorMap& inputs, const TensorMap& tangents) const;

  /// The raw outputs for a data set, which is fed whole unless the options give a batch size.
  TensorMap predict(const Dataset& data, const DataOptions& options = {}) const;

  /// What the model says of each sample, in order and in its task's terms: a class, a value, an embedding, a text.
  std::vector<Answer> answers(const Dataset& data, const DataOptions& options = {}) const;

  /// The same, one at a time, so that memory does not grow with the data.
  void answers(const Dataset& data, const DataOptions& options, const std::function<void(const Answer&)>& take) const;

  /// A language model's answer to a prompt, or to the last of some messages. `Chat` holds a conversation.
  Generated generate(const std::string& prompt, const GenerateOptions& options = {}) const;
  Generated generate(const std::vector<Message>& messages, const GenerateOptions& options = {}) const;

  /// The mean loss and the task's metrics, in batches of 32 by default.
  Score evaluate(const Dataset& data, const DataOptions& options = {}) const;

  /// The gradients of the mean loss over a data set, which is fed whole unless the options give a batch size.
  /// With no loss named, those of the sum of the first output.
  TensorMap gradients(const Dataset& data, const std::vector<std::string>& wrt, const DataOptions& options = {}) const;

  /// Minimises a loss. The callbacks may use this model, and see its weights as they are then;
  /// other threads may not until it returns. However it ends, the model keeps its last good weights. A loss that is not
  /// finite is an Error, and so is a validation score that ends far worse than it began.
  TrainResult train(const Dataset& data, const TrainOptions& options = {});
  TrainResult train(const Dataset& data, const Dataset& validation, const TrainOptions& options = {});

  /// The same, with a step for each batch.
  TrainResult train(const Batches& batches, const TrainOptions& options = {});
  TrainResult train(const Batches& batches, const Dataset& validation, const TrainOptions& options = {});

  /// Takes the options that concern a step. See trainer.h.
  Trainer trainer(const TrainOptions& options = {}) const;

  /// Writes the file that was loaded, with the weights as they are now and its recipe, atomically. The tokenizer that
  /// it was trained with is copied beside it.
  void save(const std::string& path) const;

  /// Writes what LoRA has learnt since the model was loaded, alone: as a safetensors file, or in PEFT's layout if
  /// the path is a folder or ends in a slash.
  void save_adapter(const std::string& path) const;

  /// Makes this model what that training made of the same one. One that holds the adapter already stays as it is.
  void load_adapter(const std::string& path, const Notes& on_note = nullptr);

 private:
  friend struct detail::Access;
  class State;
  explicit Model(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// What the `task` and `loss` options accept.
BURNISH_API std::vector<std::string> task_names();
BURNISH_API std::vector<std::string> loss_names();

}  // namespace burnish
