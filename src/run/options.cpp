#include "burnish/detail/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>

#include "burnish/model.h"
#include "tasks/losses/criteria.h"
#include "tasks/task.h"

std::vector<std::string> burnish::task_names() {
  std::vector<std::string> names;
  for (const tasks::TaskKind& kind : tasks::task_kinds()) names.emplace_back(kind.name);
  return names;
}

std::vector<std::string> burnish::loss_names() {
  std::vector<std::string> names;
  for (const tasks::Criterion& criterion : tasks::all_criteria()) names.emplace_back(criterion.name);
  return names;
}

namespace burnish::detail::options {
namespace {

using enum OnResume;

std::string with_default(std::string_view help, const auto& by_default) {
  return fmt::format("{}{}Default: {}", help, help.empty() ? "" : ". ", by_default);
}

Option task(std::string& variable) {
  return value("task", "NAME", variable, "What the model is for. Default: recognised from the model and the data")
      .one_of(task_names())
      .resuming(Ignored);
}

Option class_weights(TrainOptions& options) {
  Option option = value("class-weights", "W,W,...", options.class_weights, "One for each class, or 'balanced'");
  option.take = [&options, take_numbers = option.take](std::string_view text) {
    if (text == "balanced") options.balance_classes = true;
    return text == "balanced" || take_numbers(text).empty() ? "" : "numbers joined by commas, or 'balanced'";
  };
  option.text = [&options, numbers = option.text] { return options.balance_classes ? "balanced" : numbers(); };
  return std::move(option).resuming(MayChange);
}

Option classes(TrainOptions& options) {
  Option option = count("classes", "N", options.classes,
                        "Start the last layer afresh with this many outputs, or add one; 'auto' counts them");
  option.take = [&options, take_number = option.take](std::string_view text) {
    options.count_classes = text == "auto";
    const std::string wanted = options.count_classes ? "" : take_number(text);
    return wanted.empty() ? "" : wanted + ", or 'auto'";
  };
  return std::move(option).resuming(Ignored);
}

// It takes a file, or a number if no file has that name.
Option validate(TrainOptions& options) {
  Option option = value("validate", "PATH", options.validation_path,
                        "Data to score after each epoch, or a share to hold out, such as 0.1");
  option.take = [&options, take_path = option.take](std::string_view text) {
    double share = 0;
    std::error_code ignored;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), share);
    if (error != std::errc() || end != text.data() + text.size() || std::filesystem::exists(text, ignored))
      return take_path(text);
    options.validation_share = share;
    return std::string();
  };
  return std::move(option).resuming(Ignored);
}

Option map(AssignmentMap& entries) {
  const auto take = [&entries](std::string_view text) {
    entries.push_back(Assignment::parse(std::string(text)));
    return std::string();
  };
  return {.name = "map",
          .value_name = "FROM=TO",
          .help = "Names or scopes in that checkpoint and in the model; FROM=TO@1,0 permutes axes; may be repeated",
          .take = take,
          .text = [&entries] { return fmt::to_string(entries.size()); },
          .on_resume = Ignored,
          .needs = "init-from",
          .repeats = true};
}

Option seed(TrainOptions& options) {
  return value("seed", "N", options.seed,
               with_default("Decides the samples' order and every random draw", options.seed));
}

Option steps(TrainOptions& options) {
  return value("steps", "N", options.steps, "Updates, going round the data as often as needed").resuming(Ignored);
}

Option epochs(TrainOptions& options) {
  Option option = value("epochs", "N", options.epochs,
                        "Passes over the data, or 'auto' for as many as help. Default: 1, or the task's");
  option.take = [&options, take_number = option.take](std::string_view text) {
    options.auto_epochs = text == "auto";
    return options.auto_epochs || take_number(text).empty() ? "" : "a whole number, or 'auto'";
  };
  option.text = [&options, number = option.text] { return options.auto_epochs ? "auto" : number(); };
  return std::move(option).resuming(Ignored);
}

// 90, 90s, 10m, 1.5h or 1h30m.
std::optional<double> seconds_in(std::string_view text) {
  double seconds = 0;
  for (bool is_first = true; !text.empty(); is_first = false) {
    double amount = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
    if (error != std::errc() || amount < 0) return std::nullopt;
    text.remove_prefix(end - text.data());
    const std::string_view unit = text.substr(0, text.find_first_of("0123456789"));
    text.remove_prefix(unit.size());
    const int each = unit == "h" ? 3600 : unit == "m" || unit == "min" ? 60 : unit == "s" ? 1 : 0;
    if (each == 0 && !(unit.empty() && is_first)) return std::nullopt;
    seconds += amount * std::max(each, 1);
  }
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

Option time_limit(TrainOptions& options) {
  Option option = value("time-limit", "TIME", options.time_limit,
                        "Fit the run into this, such as 90s or 10m. Alone, it implies --epochs auto");
  option.take = [&options](std::string_view text) {
    options.time_limit = seconds_in(text).value_or(0);
    return options.time_limit > 0 ? "" : "a time such as 90s, 10m or 1h30m";
  };
  return std::move(option).resuming(Ignored);
}

// 600M, 1.5GB or 512MiB. A bare number counts bytes.
std::optional<uint64_t> bytes_in(std::string_view text) {
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  std::string unit(end, text.data() + text.size());
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
  if (unit.starts_with(' ')) unit.erase(0, 1);
  if (unit.ends_with('b')) unit.pop_back();
  const bool is_binary = unit.size() == 2 && unit[1] == 'i';
  const size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit[0]) + 1;
  if (error != std::errc() || (!unit.empty() && (power == 0 || unit.size() > (is_binary ? 2U : 1U))))
    return std::nullopt;
  const double bytes = amount * std::pow(is_binary ? 1024 : 1000, power);
  return bytes >= 1e6 && bytes < 0x1p63 ? std::optional(static_cast<uint64_t>(bytes)) : std::nullopt;
}

Option memory(TrainOptions& options) {
  Option option = value("memory", "SIZE", options.memory,
                        "Fit the run into this, such as 600M or 1.5G. Default: most of what the machine allows");
  option.take = [&options](std::string_view text) {
    options.memory = bytes_in(text).value_or(0);
    return options.memory > 0 ? "" : "a size such as 600M or 1.5G";
  };
  return std::move(option).resuming(Ignored);
}

Options for_length(TrainOptions& options) {
  return {
      epochs(options),
      steps(options).excluding("epochs"),
      time_limit(options),
      value("cooldown", "STEPS", options.cooldown, "The learning rate falls to zero over this many last ones")
          .resuming(MayChange),
      count("early-stopping", "EPOCHS", options.early_stopping,
            "End after this many that do not improve the validation score, and keep the best weights")
          .resuming(MayChange),
      count("batch-size", "N", options.batch_size, "Samples in a batch. Default: 32, or the task's").resuming(Ignored),
      count("accumulate", "N", options.accumulate,
            with_default("Gradient accumulation: batches in one update", options.accumulate))
          .resuming(Ignored),
      seed(options),
      flag("no-shuffle", options.shuffle, "Keep the data's own order", false),
  };
}

Options for_loss(TrainOptions& options) {
  return joined({
      {loss(options.loss)},
      own_loss(options.loss_at, options.loss_model),
      {value("label-smoothing", "SHARE", options.label_smoothing, "From 0 to 1, for cross-entropy and nll")
           .resuming(MayChange),
       value("dpo-beta", "BETA", options.dpo_beta, "How closely DPO keeps to the model it began with. Default: 0.1"),
       class_weights(options)},
  });
}

Options for_updates(TrainOptions& options) {
  return {
      value("optimizer", "NAME", options.optimizer, with_default("", options.optimizer))
          .one_of({"sgd", "adam", "adamw"})
          .resuming(Ignored),
      value("lr", "RATE", options.learning_rate,
            "The learning rate. Default: 0.001, or less where that would harm the model")
          .resuming(Ignored),
      value("lr-factor", "F", options.learning_rate_factor, "Multiply the default learning rates by this")
          .excluding("lr")
          .resuming(Ignored),
      value("momentum", "M", options.momentum, "For sgd").resuming(MayChange),
      value("weight-decay", "W", options.weight_decay, "Spares biases and the scales of norms").resuming(MayChange),
      value("clip", "NORM", options.clip, "The largest norm of all gradients together").resuming(MayChange),
      value("ema", "DECAY", options.ema, "Validate and save a moving average of the weights, such as with 0.999"),
      value("schedule", "NAME", options.schedule, "How the learning rate falls. Default: constant, or the task's")
          .one_of({"constant", "linear", "cosine"})
          .resuming(Ignored),
      value("warmup", "STEPS", options.warmup, "The learning rate first rises for this many").resuming(Ignored),
  };
}

Options for_weights(TrainOptions& options) {
  return {
      repeated("train-only", "GLOB", options.train_only, "Train only weights that match; may be repeated")
          .resuming(Ignored),
      repeated("freeze", "GLOB", options.freeze, "Do not train weights that match; may be repeated").resuming(Ignored),
      classes(options),
      count("lora", "RANK", options.lora, "Train factors of this rank beside each product and convolution"),
      value("lora-alpha", "ALPHA", options.lora_alpha, "Scale their product by ALPHA / RANK. Default: the rank")
          .needing("lora"),
      flag("rslora", options.rslora, "Rank-stabilised LoRA: divide alpha by the rank's root instead").needing("lora"),
      flag("tie", options.tie, "Train an embedding and the exporter's copy of it as one. Default: as config.json says")
          .resuming(Ignored),
      flag("no-scaling", options.scale_tables, "Do not scale a table's columns that are far from unit size", false)
          .resuming(Ignored),
      value("batch-norm", "NAME", options.batch_norm,
            with_default("What becomes of the running statistics", options.batch_norm))
          .one_of({"frozen", "update"}),
  };
}

Options for_warm_start(TrainOptions& options) {
  return {
      value("init-from", "PATH", options.init_from,
            "Start from the weights in safetensors, .npz, ONNX or a TensorFlow checkpoint")
          .resuming(Ignored),
      map(options.map),
  };
}

// None of these changes a result.
Options unrecorded(Options options) {
  for (Option& option : options) option.on_resume = Ignored;
  return options;
}

Options for_checkpoints(TrainOptions& options) {
  return unrecorded({
      value("checkpoint-dir", "FOLDER", options.checkpoint_dir, "Where to save the run"),
      count("checkpoint-every", "STEPS", options.checkpoint_every, "Default: at the end of each epoch")
          .needing("checkpoint-dir"),
      count("checkpoint-keep", "N", options.checkpoint_keep,
            with_default("How many of the newest to keep", options.checkpoint_keep))
          .needing("checkpoint-dir"),
      flag("resume", options.resume, "Go on from the newest checkpoint, if there is one").needing("checkpoint-dir"),
  });
}

Options for_outputs(TrainOptions& options) {
  return unrecorded({
      value("out", "FILE", options.out,
            "The ONNX file or the folder to write; or, with --lora, a .safetensors file for the factors alone"),
      value("save-adapter", "FILE", options.save_adapter,
            "With --lora: write the factors alone too, as safetensors; or to a FOLDER/ in PEFT's layout"),
      value("log", "FILE", options.log, "Write JSON Lines, with a line for each step"),
      value("report", "FILE", options.report, "Write an HTML page: scores, curves, classes, time by kernel"),
      value("tensorboard", "FOLDER", options.tensorboard, "Write the losses and metrics there, for TensorBoard"),
  });
}

Options for_replicas(Training& training) {
  return unrecorded({
      value("strategy", "NAME", training.strategy, "How many replicas train")
          .one_of({"default", "one-device", "mirrored", "mpi"}),
      value("devices", "D,D,...", training.devices, "For the replicas, such as cpu:0,cpu:1,cuda:0"),
  });
}

Option tokenizer(std::string& path) {
  return value("tokenizer", "FILE", path, "A tokenizer.json. Default: the one beside the model").resuming(Ignored);
}

Option batch_size(DataOptions& feeding) { return count("batch-size", "N", feeding.batch_size, "Default: 32"); }

}  // namespace

TrainOptions Training::resolved() const {
  TrainOptions with_strategy = options;
  with_strategy.strategy = Strategy::named(strategy, devices);
  return with_strategy;
}

Option target(std::string& variable) {
  return value("target", "NAME", variable,
               "The array to predict, or several joined by commas. Default: label, labels, target or y")
      .resuming(Ignored);
}

Option loss(std::string& variable, std::string_view by_default) {
  return value("loss", "NAME", variable, with_default("", by_default)).one_of(loss_names()).resuming(Ignored);
}

Options own_loss(std::string& loss_at, std::string& loss_model) {
  return {
      value("loss-at", "TENSOR", loss_at, "What to take the loss of. Default: the first output of floats"),
      value("loss-model", "FILE", loss_model, "An ONNX file that gives the loss from the prediction and the target")
          .resuming(Ignored),
  };
}

Options for_loading(Loading& loading) {
  ExecutionOptions& execution = loading.execution;
  const Options where = {
      value("threads", "N", execution.threads, "Default: every core that the process may use"),
      value("device", "cpu|cuda", execution.device, with_default("cuda:N is the GPU of that number", execution.device)),
      value("precision", "NAME", execution.precision,
            with_default("Mixed precision: what products and convolutions may round their operands to",
                         execution.precision))
          .one_of({"fp32", "tf32", "bf16", "int8"}),
  };
  return joined(
      {{value("adapter", "FILE", loading.adapter, "A LoRA adapter to apply to the model first, or PEFT's folder")},
       under("Execution", where)});
}

Options for_reading(DatasetOptions& reading) {
  const Options files = {
      value("encoding", "NAME", reading.encoding,
            "Of text files with no byte-order mark, such as windows-1252. Default: UTF-8")
          .resuming(Ignored),
      value("split", "NAME", reading.split,
            "For data with splits of its own. Default: train to train, and else validation"),
  };
  const Options tables = {
      value("ignore-column", "A,B,...", reading.ignored_columns, "Columns to leave out, such as identifiers"),
      value("category-column", "A,B,...", reading.category_columns, "Columns whose numbers stand for categories"),
  };
  const Options text = {
      tokenizer(reading.tokenizer),
      value("text-column", "A[,B]", reading.text_columns, "The column of text, or the two of a pair"),
      count("max-length", "N", reading.max_length, "The most tokens in a row. Default: from the model's files"),
  };
  const Options images = {
      value("image-size", "H[,W]", reading.image_size, "The height and width, if the model leaves them free"),
      count("resize", "N", reading.resize, "Scale the shorter side to this and keep the middle. Default: stretch"),
      value("mean", "M[,M,M]", reading.mean, "Subtracted from pixels of 0 to 1, such as 0.485,0.456,0.406"),
      value("std", "S[,S,S]", reading.std, "Then divides them, such as 0.229,0.224,0.225"),
  };
  const Options sound = {
      count("sample-rate", "HZ", reading.sample_rate, "The rate that the model takes, if its files do not say"),
      value("language", "CODE", reading.language, "For Whisper: the language spoken, such as de. Default: detected"),
  };
  return joined({files, under("Tables", tables), under("Text", text), under("Images", images), under("Sound", sound)});
}

Options for_augmenting(DatasetOptions& reading) {
  return under("Images",
               {value("augment", "NAME", reading.augment,
                      "Change images or sound at random in these ways, such as flip,crop. Default: the task's")
                    .one_of({"flip", "crop", "mosaic", "colour", "gain", "shift", "noise", "mask"}),
                flag("no-augment", reading.no_augment, "Turn the task's own augmentation off").excluding("augment")});
}

Options for_running(DataOptions& feeding) {
  return {
      value("target", "NAME", feeding.target, "The array that is no input. Default: label, labels, target or y"),
      count("batch-size", "N", feeding.batch_size, "Default: arrays go in whole; 32 texts or images"),
  };
}

Options for_predicting(DataOptions& feeding) {
  return {task(feeding.task),
          for_running(feeding)[0],
          batch_size(feeding),
          count("top", "N", feeding.top, with_default("How many of the likeliest classes to list", feeding.top)),
          count("max-tokens", "N", feeding.max_tokens,
                with_default("The most in an answer that is generated", feeding.max_tokens)),
          value("min-score", "S", feeding.min_score, "The least score of a box in an answer. Default: 0.25"),
          value("pictures", "FOLDER", feeding.pictures, "Write a PNG file of each answer: boxes, a mask, a picture")};
}

Options for_generating(GenerateOptions& options) {
  const Options sampling = {
      value("temperature", "T", options.temperature,
            "Draw each token at random. Default: 0, which takes the likeliest"),
      value("top-k", "N", options.top_k, "Draw from only so many of the likeliest. Default: all"),
      value("top-p", "SHARE", options.top_p, "Draw from only the likeliest whose probabilities add up to this"),
      value("seed", "N", options.seed, with_default("Decides the draws", options.seed)),
  };
  return joined(
      {{count("max-tokens", "N", options.max_tokens, with_default("The most in an answer", options.max_tokens)),
        flag("raw", options.raw, "Continue the prompt as it is, with no chat template"),
        value("system", "TEXT", options.system, "The system message. Default: the template's own"),
        flag("ignore-end", options.ignore_end, "Go on past the tokens that end an answer"),
        tokenizer(options.tokenizer)},
       under("Sampling", sampling)});
}

Options for_evaluating(DataOptions& feeding) {
  return joined({{task(feeding.task), target(feeding.target), loss(feeding.loss)},
                 own_loss(feeding.loss_at, feeding.loss_model),
                 {batch_size(feeding),
                  value("report", "FILE", feeding.report, "Write an HTML page: scores, classes, the worst samples")}});
}

Options for_quantizing(QuantizeOptions& options) {
  return {count("bits", "N", options.bits, with_default("Of a weight: 8 or 4", options.bits)), task(options.task),
          target(options.target), value("out", "FILE", options.out, "The ONNX file to write, or a folder for it")};
}

Options for_stepping(TrainOptions& options) {
  return joined({{task(options.task), target(options.target), steps(options), seed(options), memory(options)},
                 for_loss(options),
                 for_updates(options),
                 for_weights(options),
                 for_warm_start(options)});
}

Options for_training(Training& training) {
  TrainOptions& options = training.options;
  return joined({
      {task(options.task), target(options.target), validate(options)},
      for_outputs(options),
      under("Steps", for_length(options)),
      under("Loss", for_loss(options)),
      under("Optimizer", for_updates(options)),
      under("What trains", for_weights(options)),
      under("Checkpoints", joined({for_checkpoints(options), for_warm_start(options)})),
      under("Execution", joined({{memory(options)}, for_replicas(training)})),
  });
}

}  // namespace burnish::detail::options
