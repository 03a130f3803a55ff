#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "burnish/strategy.h"
#include "burnish/tensor.h"

namespace burnish {

/// Receives one line for each thing that burnish decided by itself, such as which loss to use. A line about something
/// that is probably a mistake begins with "warning: ". The wording is for people, and may change between releases.
using Notes = std::function<void(const std::string&)>;

/// How a data set is fed to a model that is not being trained. DatasetOptions says how it is read.
struct DataOptions {
  /// The array to predict. Unset: the one named y, label, labels or target.
  std::string target;

  /// One of `loss_names()`.
  std::string loss;

  /// Zero for the default, which each method states.
  int64_t batch_size = 0;

  /// As in TrainOptions.
  std::string loss_at;
  std::string loss_model;

  Notes on_note;
};

struct Score {
  /// The mean, as in PyTorch.
  double loss = 0;

  /// From 0 to 1, where the loss is about classes.
  std::optional<double> accuracy;

  int64_t samples = 0;

  /// For up to 1,000 classes: how often each true class (the row) was taken for each class. Row-major.
  std::vector<int64_t> confusion;
};

/// What a training run is about to do.
struct TrainPlan {
  std::vector<std::string> weights;  // those that train
  int64_t trained_numbers = 0;
  int64_t frozen_numbers = 0;
  size_t memory_bytes = 0;
  std::string loss;
  double learning_rate = 0;
  int threads = 0;
  int64_t samples = 0;
  int64_t samples_per_step = 0;
  int64_t steps = 0;
  int64_t epochs = 0;                // the last may be partial
  std::vector<std::string> classes;  // their names, if they have any
  int replicas = 1;                  // the memory and the threads are each one's
  int64_t steps_done = 0;            // by the run that is resumed
};

struct StepReport {
  int64_t step = 0;   // from 1
  int64_t epoch = 0;  // from 1
  int64_t samples = 0;
  double loss = 0;  // before the update
  double learning_rate = 0;
  double seconds = 0;  // of this step alone, with the gathering of its batch
};

struct ValidationReport {
  int64_t step = 0;  // zero before the first
  int64_t epoch = 0;
  Score score;
};

struct TrainOptions {
  /// The array to predict. Unset: the one named y, label, labels or target.
  std::string target;

  /// One of `loss_names()`. Unset: chosen from the target.
  std::string loss;

  /// The name of the tensor to take the loss of. Unset: the first output of floating-point numbers.
  std::string loss_at;

  /// A loss of your own, instead of `loss`: an ONNX file that takes the prediction and the target, or a function.
  /// It gives either a row for each sample, whose elements are averaged, or one number, which is the batch's mean.
  std::string loss_model;
  std::function<Tensor(const Tensor& prediction, const Tensor& target)> loss_function;

  /// For cross-entropy and nll: a weight for each class, or weights that give all classes the same total.
  /// Validation scores leave them out.
  std::vector<double> class_weights;
  bool balance_classes = false;

  /// For cross-entropy: the share of each target that is spread over all classes. Validation scores leave it out.
  double label_smoothing = 0;

  /// "sgd", "adam" or "adamw", with PyTorch's formulas.
  std::string optimizer = "adamw";

  /// Unset: burnish chooses, and gives its choice in the plan.
  std::optional<double> learning_rate;
  double momentum = 0;

  /// Biases and the scales of norms are spared.
  double weight_decay = 0;

  /// The largest norm of all gradients together. Zero for no limit.
  double clip = 0;

  /// "constant", or "linear" or "cosine" down to zero, after `warmup` steps of a linear rise.
  std::string schedule = "constant";
  int64_t warmup = 0;

  /// Set at most one. With neither, one epoch. Steps go round the data as often as needed.
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;

  /// A step takes `accumulate` batches, and equals one step on all of them together.
  int64_t batch_size = 32;
  int64_t accumulate = 1;

  /// The share of the data to hold out for validation, chosen by the seed, where no validation data is given.
  double validation_share = 0;

  /// If not zero: end after this many epochs in a row that do not lower the validation loss, and keep the weights that
  /// gave the lowest. That takes memory for one more copy of them.
  int64_t early_stopping = 0;

  uint64_t seed = 0;
  bool shuffle = true;

  /// Shell patterns over the weights' names and aliases. Each must match something. With LoRA they choose its layers.
  std::vector<std::string> train_only;
  std::vector<std::string> freeze;

  /// If not zero: start the last layer afresh with this many outputs, or add one to an encoder. It always trains.
  int64_t classes = 0;

  /// If not zero: leave the weights fixed, and train two factors of this rank beside each product and convolution.
  /// They are folded into the weights at the end. See also Model::save_adapter.
  int64_t lora = 0;

  /// Train an embedding table and the copy of it that an exporter made as one weight.
  bool tie = false;

  /// "frozen" keeps the running statistics. "update" uses each batch's own, and moves the running ones towards them.
  std::string batch_norm = "frozen";

  /// If set, the run is saved in this folder: every so many steps (zero for each epoch), at its end, and when `on_step`
  /// stops it. The newest few are kept.
  std::string checkpoint_dir;
  int64_t checkpoint_every = 0;
  int64_t checkpoint_keep = 3;

  /// Go on from the newest checkpoint there, bit for bit, or start afresh if there is none.
  bool resume = false;

  /// The batch size is the total over its replicas. The callbacks are called once in each process, on the calling
  /// thread, and any process can stop them all.
  Strategy strategy;

  /// Fill `TrainResult::kernels`. That slows small models down.
  bool profile = false;

  Notes on_note;
  std::function<void(const TrainPlan&)> on_start;

  /// Called after each update. Return false to stop, keeping what was learnt.
  std::function<bool(const StepReport&)> on_step;

  /// With validation data: called before the first step, after each epoch and after the last step.
  std::function<void(const ValidationReport&)> on_validation;
};

/// The mean, over some steps, of what one node's kernel took in a step.
struct KernelTime {
  std::string kernel, implementation, node, shapes;
  double calls = 0;
  double seconds = 0;  // summed over threads, where several run slices of a batch
};

struct TrainResult {
  int64_t steps = 0;

  /// True if `on_step` ended the run.
  bool stopped = false;

  /// The scores on the validation data of the weights that went in, and of those that came out unless it was stopped.
  std::optional<Score> before, after;

  /// With early stopping: the epoch whose weights were kept, which is zero if none beat those that went in.
  std::optional<int64_t> best_epoch;

  /// With `profile`. The slowest first.
  std::vector<KernelTime> kernels;
};

}  // namespace burnish
