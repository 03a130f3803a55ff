#include "train/settings.h"

#include <cmath>

#include "core/errors.h"
#include "train/loss_model.h"

namespace burnish::train {
namespace {

LossChoice one_loss_of(const std::string& name, const std::string& model_path, const OwnLoss& function) {
  if ((name.empty() ? 0 : 1) + (model_path.empty() ? 0 : 1) + (function ? 1 : 0) > 1) {
    reject("the loss is given in more than one way; give one of a name, a loss model and a function");
  }
  if (!model_path.empty()) return {.name = model_path, .own = loss_from_model(model_path)};
  return {.name = function ? "the given" : name, .own = function};
}

}  // namespace

TrainOptions checked(const TrainOptions& options, bool has_validation_data) {
  static constexpr int64_t kMost = int64_t{1} << 31;  // keeps the products of these within 64 bits
  const auto require_count = [](int64_t value, int64_t least, std::string_view what) {
    if (value < least || value > kMost) reject("the {} must be from {} to {}, not {}", what, least, kMost, value);
  };
  if (options.epochs && options.steps) reject("both epochs and steps are set; give one of them");
  require_count(options.epochs.value_or(0), 0, "number of epochs");
  require_count(options.steps.value_or(0), 0, "number of steps");
  require_count(options.checkpoint_every, 0, "number of steps between checkpoints");
  require_count(options.checkpoint_keep, 1, "number of checkpoints to keep");
  if (options.checkpoint_dir.empty() && (options.resume || options.checkpoint_every > 0)) {
    reject("there is no folder to save in or resume from; set the checkpoint_dir option");
  }
  require_count(options.warmup, 0, "number of warm-up steps");
  require_count(options.batch_size, 1, "batch size");
  require_count(options.accumulate, 1, "number of batches to accumulate");
  require_count(options.early_stopping, 0, "number of epochs to wait before stopping early");
  const double share = options.validation_share;
  if (!(share >= 0 && share < 1)) reject("the share to hold out must be between 0 and 1, not {}", share);
  if (share > 0 && has_validation_data) reject("both validation data and a share to hold out are given; give one");
  if (options.early_stopping > 0 && share == 0 && !has_validation_data) {
    reject("early stopping needs something to validate on; give validation data, or a share to hold out");
  }
  if (options.batch_norm != "frozen" && options.batch_norm != "update")
    reject("batch norms are 'frozen' or 'update', not '{}'", options.batch_norm);
  if (options.tie && options.lora != 0)
    reject("LoRA leaves the embeddings as they are, so there is nothing to tie; give one of the two");
  return options;
}

Optimizer optimizer_from(const TrainOptions& options) {
  const auto require_amount = [](double value, std::string_view what) {
    if (!std::isfinite(value) || value < 0) reject("the {} must be zero or more, not {}", what, value);
  };
  require_amount(options.learning_rate.value_or(0), "learning rate");
  require_amount(options.momentum, "momentum");
  require_amount(options.weight_decay, "weight decay");
  require_amount(options.clip, "clipping norm");
  Optimizer optimizer{.momentum = options.momentum, .weight_decay = options.weight_decay, .clip = options.clip};
  if (options.optimizer == "sgd") {
    optimizer.kind = Optimizer::Kind::Sgd;
  } else if (options.optimizer == "adam") {
    optimizer.kind = Optimizer::Kind::Adam;
  } else if (options.optimizer != "adamw") {
    reject("there is no optimizer named '{}'; choose sgd, adam or adamw", options.optimizer);
  }
  if (options.momentum != 0 && optimizer.kind != Optimizer::Kind::Sgd) {
    reject("momentum is a setting of sgd, not of {}; choose sgd or leave it out", options.optimizer);
  }
  return optimizer;
}

LossChoice loss_choice(const TrainOptions& options, const OwnLoss& own_loss) {
  LossChoice choice = one_loss_of(options.loss, options.loss_model, own_loss);
  choice.smoothing = options.label_smoothing;
  choice.class_weights = options.class_weights;
  choice.balances_classes = options.balance_classes;
  return choice;
}

LossChoice loss_choice(const DataOptions& options) { return one_loss_of(options.loss, options.loss_model, nullptr); }

}  // namespace burnish::train
