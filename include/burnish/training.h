#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/checkpoint.h"
#include "burnish/notes.h"
#include "burnish/score.h"
#include "burnish/strategy.h"
#include "burnish/tensor.h"

namespace burnish {

/// How a data set is fed to a model that is not being trained. DatasetOptions says how it is read.
struct DataOptions {
  /// As in TrainOptions.
  std::string task;
  std::string target;
  std::string loss;

  /// Zero for the default, which each method states.
  int64_t batch_size = 0;

  /// As in TrainOptions.
  std::string loss_at;
  std::string loss_model;

  /// How many of the likeliest classes an answer lists, where the model has more than two.
  int64_t top = 3;

  /// The most tokens in an answer that is generated.
  int64_t max_tokens = 256;

  /// The least score of a box in an answer. Unset: the task's.
  std::optional<double> min_score;

  Notes on_note;

  /// For answers: a folder that gets a PNG file for each, if the task has pictures.
  std::string pictures;

  /// For a score: an HTML page to write, with the worst samples.
  std::string report;
};

/// What a training run is about to do. What is not known yet is zero, as are the steps of a run that ends by itself.
struct TrainPlan {
  std::vector<std::string> weights;  // those that train
  int64_t trainable_parameters = 0;
  int64_t frozen_parameters = 0;
  size_t memory_bytes = 0;  // the process's expected peak; on a GPU, that device's
  std::string task;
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
  std::string schedule;
};

struct StepReport {
  int64_t step = 0;   // from 1
  int64_t epoch = 0;  // from 1
  int64_t samples = 0;
  double loss = 0;  // before the update
  double learning_rate = 0;
  double seconds = 0;  // of this step alone, with the gathering of its batch

  /// The parts of the loss by name, if it has more than one.
  std::map<std::string, double> terms;
};

struct ValidationReport {
  int64_t step = 0;  // zero before the first
  int64_t epoch = 0;
  Score score;
};

/// A request from outside, such as a signal, that a run end before its time.
enum class Interruption : uint8_t {
  None,
  Stop,     // it writes its outputs with the weights as they are
  Suspend,  // it will be resumed, so a checkpoint is enough, if there is one
};

struct TrainOptions {
  /// One of `task_names()`. Unset: the model's own record says, or else burnish recognises it and says why.
  std::string task;

  /// The array to predict, or several joined by commas. Unset: the one named label, labels, target or y.
  std::string target;

  /// One of `loss_names()`. Unset: chosen from the target.
  std::string loss;

  /// The name of the tensor to take the loss of. Unset: the output that the target is named after, or else the
  /// first of floating-point numbers.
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

  /// For a language model's chosen and rejected answers: how closely it keeps to what it was. Unset: 0.1.
  std::optional<double> dpo_beta;

  /// "sgd", "adam" or "adamw", with PyTorch's formulas.
  std::string optimizer = "adamw";

  /// Unset: burnish chooses, and gives its choice in the plan.
  std::optional<double> learning_rate;

  /// Multiplies the rates that burnish chooses. Unset: 1, or with `auto_epochs` what short trials find best.
  std::optional<double> learning_rate_factor;

  double momentum = 0;

  // From here to the batch size, the task chooses what is left unset. Most tasks choose zero, and a constant rate.

  /// Biases and the scales of norms are spared.
  std::optional<double> weight_decay;

  /// The largest norm of all gradients together. Zero for no limit.
  std::optional<double> clip;

  /// If not zero: keep an exponential moving average of the weights with this decay, and validate and save that.
  std::optional<double> ema;

  /// "constant", or "linear" or "cosine" down to zero, after `warmup` steps of a linear rise.
  std::string schedule;
  std::optional<int64_t> warmup;

  /// Over this many last steps, the rate also falls linearly to zero.
  int64_t cooldown = 0;

  /// Set at most one. With neither, the task's epochs, which for most is one. Steps go round the data as often as
  /// needed.
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;

  /// Instead of those: choose the rate, train until validation stops improving, cool down, and keep the best weights.
  /// With nothing to validate on, a share of the data is held out.
  bool auto_epochs = false;

  /// If not zero: cool down and end within this many seconds. With neither epochs nor steps, it implies `auto_epochs`.
  double time_limit = 0;

  /// Zero for the task's, which is 32 for most.
  int64_t batch_size = 0;

  /// Gradient accumulation: a step takes `accumulate` batches, and equals one step on all of them together.
  int64_t accumulate = 1;

  /// The most bytes that the run may hold. It takes smaller micro-batches and recomputes activations to fit, or is
  /// refused. Zero for most of what the machine allows. On a GPU it counts that device's memory, and zero is no limit.
  uint64_t memory = 0;

  /// Where no validation data is given: the path of some, which is read as the training data was; or the share of the
  /// data to hold out. With neither, data that has a validation split of its own is validated on that.
  std::string validation_path;
  double validation_share = 0;

  /// If not zero: end after this many epochs in a row that do not improve the task's main metric, and keep the
  /// weights that gave the best. That takes memory for one more copy of them.
  int64_t early_stopping = 0;

  uint64_t seed = 0;
  bool shuffle = true;

  /// Shell patterns over the weights' names and aliases. Each must match something. With LoRA they choose its layers.
  std::vector<std::string> train_only;
  std::vector<std::string> freeze;

  /// If not zero: start the last layer afresh with this many outputs, or add one to an encoder. It always trains.
  int64_t classes = 0;

  /// The same, with as many outputs as the data has classes.
  bool count_classes = false;

  /// Let the graph scale a table's columns that are far from unit size, and such a target.
  bool scale_tables = true;

  /// If not zero: leave the weights fixed, and train two factors of this rank beside each product and convolution.
  /// They are folded into the weights at the end. See also Model::save_adapter.
  int64_t lora = 0;

  /// Their product is scaled by alpha over the rank, or with `rslora` over its root. Unset, alpha is the rank.
  std::optional<double> lora_alpha;
  bool rslora = false;

  /// Train an embedding table and the copy of it that an exporter made as one weight, whatever config.json says.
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

  /// A warm start, as by `init_from_checkpoint`, before anything else changes the model.
  std::string init_from;
  AssignmentMap map;

  /// The files to write, each of which is checked before the first step: the model, or if it ends in .safetensors the
  /// adapter; the adapter as well; a JSON line for each step; and an HTML page. They are written however the run ends.
  std::string out;
  std::string save_adapter;
  std::string log;
  std::string report;

  /// A folder that gets a file of TensorBoard's, with the losses and the metrics.
  std::string tensorboard;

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

  /// Asked after each step. An interrupted run never replaces the file that the model was loaded from.
  std::function<Interruption()> interruption;
};

/// The mean, over some steps, of what one node's kernel took in a step.
struct KernelTime {
  std::string kernel, implementation, node, shapes;
  double calls = 0;
  double seconds = 0;  // summed over threads, where several run micro-batches
};

struct TrainResult {
  int64_t steps = 0;

  /// True if `on_step` or an interruption ended the run.
  bool stopped = false;

  /// The scores on the validation data of the weights that went in, and of those that came out unless it was stopped.
  std::optional<Score> before, after;

  /// With early stopping: the epoch whose weights were kept, which is zero if none beat those that went in.
  std::optional<int64_t> best_epoch;

  /// With `profile`. The slowest first.
  std::vector<KernelTime> kernels;

  Interruption interruption = Interruption::None;

  /// Where the weights were written. That is `out`, unless an unfinished run had to spare the file there.
  std::string written;
};

}  // namespace burnish
