#include "train/settings.h"

#include <cmath>

#include "core/errors.h"
#include "train/schedule.h"

namespace burnish::train {
namespace {

// Rejects more than one way of giving a loss.
tasks::OwnLoss own_loss_of(const std::string& name, const std::string& model_path, const tasks::OwnLoss& function) {
  if ((name.empty() ? 0 : 1) + (model_path.empty() ? 0 : 1) + (function ? 1 : 0) > 1)
    reject("the loss is given in more than one way; give one of a name, a loss model and a function");
  return model_path.empty() ? function : tasks::loss_from_model(model_path);
}

}  // namespace

void require_sound(const TrainOptions& options, bool has_validation_data) {
  static constexpr int64_t kMost = int64_t{1} << 31;  // keeps the products of these within 64 bits
  const auto require_count = [](int64_t value, int64_t least, std::string_view what) {
    if (value < least || value > kMost) reject("the {} must be from {} to {}, not {}", what, least, kMost, value);
  };
  if (options.epochs && options.steps) reject("both epochs and steps are set; give one of them");
  if (options.auto_epochs && (options.epochs || options.steps))
    reject("the run's length is both given and to be chosen; give one of epochs, steps and auto_epochs");
  if (options.auto_epochs && (options.cooldown != 0 || (!options.schedule.empty() && options.schedule != "constant")))
    reject(
        "a run that chooses its length chooses its schedule too; leave the schedule out, or give a number of epochs");
  if (!(options.time_limit >= 0)) reject("the time limit must be zero or more seconds, not {}", options.time_limit);
  require_count(options.cooldown, 0, "number of cooldown steps");
  if (const double factor = options.learning_rate_factor.value_or(1); !(factor > 0) || std::isinf(factor))
    reject("the learning rate's factor must be over zero, not {}", factor);
  if (options.learning_rate && options.learning_rate_factor)
    reject("both a learning rate and a factor for the default one are given; give one of the two");
  require_count(options.epochs.value_or(0), 0, "number of epochs");
  require_count(options.steps.value_or(0), 0, "number of steps");
  require_count(options.checkpoint_every, 0, "number of steps between checkpoints");
  require_count(options.checkpoint_keep, 1, "number of checkpoints to keep");
  if (options.checkpoint_dir.empty() && (options.resume || options.checkpoint_every > 0)) {
    reject("there is no folder to save in or resume from; set the checkpoint_dir option");
  }
  require_count(options.warmup.value_or(0), 0, "number of warm-up steps");
  if (options.batch_size != 0) require_count(options.batch_size, 1, "batch size");
  require_count(options.accumulate, 1, "number of batches to accumulate");
  require_count(options.early_stopping, 0, "number of epochs to wait before stopping early");
  const double share = options.validation_share;
  if (!(share >= 0 && share < 1)) reject("the share to hold out must be between 0 and 1, not {}", share);
  if (share > 0 && has_validation_data) reject("both validation data and a share to hold out are given; give one");
  if (!options.schedule.empty()) std::ignore = Schedule(options.schedule, 0, 0, 0);  // rejects an unknown name
  if (options.batch_norm != "frozen" && options.batch_norm != "update")
    reject("batch norms are 'frozen' or 'update', not '{}'", options.batch_norm);
  if ((options.lora_alpha || options.rslora) && options.lora == 0)
    reject("the options 'lora_alpha' and 'rslora' need 'lora'");
  if (options.tie && options.lora != 0)
    reject("LoRA leaves the embeddings as they are, so there is nothing to tie; give one of the two");
  if (options.classes != 0 && options.count_classes)
    reject("the classes are both given and to be counted; give one of the two");
  if (!options.map.empty() && options.init_from.empty()) reject("the option 'map' needs 'init_from'");
}

TrainOptions with_defaults(TrainOptions options, const tasks::TrainingDefaults& defaults, bool knows_length) {
  if (options.schedule.empty()) options.schedule = knows_length ? defaults.schedule : "constant";
  if (knows_length && !options.epochs && !options.steps) options.epochs = defaults.epochs;
  if (options.batch_size == 0) options.batch_size = defaults.batch_size;
  options.weight_decay = options.weight_decay.value_or(defaults.weight_decay);
  options.clip = options.clip.value_or(defaults.clip);
  options.ema = options.ema.value_or(defaults.ema);
  return options;
}

Optimizer optimizer_from(const TrainOptions& options) {
  const auto require_amount = [](double value, std::string_view what) {
    if (!std::isfinite(value) || value < 0) reject("the {} must be zero or more, not {}", what, value);
  };
  require_amount(options.learning_rate.value_or(0), "learning rate");
  require_amount(options.momentum, "momentum");
  Optimizer optimizer{.momentum = options.momentum,
                      .weight_decay = options.weight_decay.value_or(0),
                      .clip = options.clip.value_or(0),
                      .average_decay = options.ema.value_or(0)};
  require_amount(optimizer.weight_decay, "weight decay");
  require_amount(optimizer.clip, "clipping norm");
  if (!(optimizer.average_decay >= 0 && optimizer.average_decay < 1))
    reject("the moving average's decay must be from 0 to below 1, not {}", optimizer.average_decay);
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

tasks::TaskOptions task_options(const TrainOptions& options, const tasks::OwnLoss& loss_function) {
  return {.task = options.task,
          .target = options.target,
          .loss = options.loss,
          .loss_at = options.loss_at,
          .own_loss = own_loss_of(options.loss, options.loss_model, loss_function),
          .label_smoothing = options.label_smoothing,
          .dpo_beta = options.dpo_beta,
          .class_weights = options.class_weights,
          .balance_classes = options.balance_classes,
          .classes = options.classes,
          .count_classes = options.count_classes,
          .seed = options.seed,
          .batch_size = options.batch_size != 0 ? options.batch_size : tasks::kUsualBatchSize,
          .notes = options.on_note};
}

tasks::TaskOptions task_options(const DataOptions& options) {
  if (options.batch_size < 0) reject("the batch size must be positive, not {}", options.batch_size);
  return {.task = options.task,
          .target = options.target,
          .loss = options.loss,
          .loss_at = options.loss_at,
          .own_loss = own_loss_of(options.loss, options.loss_model, nullptr),
          .batch_size = options.batch_size,
          .max_tokens = options.max_tokens,
          .top = options.top,
          .min_score = options.min_score,
          .notes = options.on_note};
}

}  // namespace burnish::train
