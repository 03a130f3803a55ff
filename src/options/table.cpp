#include "options/table.h"

#include <fmt/format.h>

namespace burnish::options {
namespace {

std::string with_default(std::string_view help, const auto& by_default) {
  return fmt::format("{}{}Default: {}", help, help.empty() ? "" : ". ", by_default);
}

Option class_weights(TrainOptions& options) {
  Option option = value("class-weights", "W,W,...", options.class_weights, "One for each class, or 'balanced'");
  option.take = [&options, take_numbers = option.take](std::string_view text) {
    if (text == "balanced") options.balance_classes = true;
    return text == "balanced" || take_numbers(text).empty() ? "" : "numbers joined by commas, or 'balanced'";
  };
  return option;
}

Options for_length(TrainOptions& options) {
  return {
      value("epochs", "N", options.epochs, "Passes over the data. Default: 1"),
      value("steps", "N", options.steps, "Updates, going round the data as often as needed").excluding("epochs"),
      count("early-stopping", "EPOCHS", options.early_stopping,
            "End after this many with no lower validation loss, and keep the best weights"),
      count("batch-size", "N", options.batch_size, with_default("Samples in a batch", options.batch_size)),
      count("accumulate", "N", options.accumulate, with_default("Batches in one update", options.accumulate)),
      value("seed", "N", options.seed, with_default("Decides the samples' order and every random draw", options.seed)),
      flag("no-shuffle", options.shuffle, "Keep the data's own order", false),
  };
}

Options for_loss(TrainOptions& options, const Words& losses) {
  return joined({
      {loss(options.loss, losses)},
      own_loss(options.loss_at, options.loss_model),
      {value("label-smoothing", "SHARE", options.label_smoothing, "From 0 to 1, for cross-entropy and nll"),
       class_weights(options)},
  });
}

Options for_updates(TrainOptions& options) {
  return {
      optimizer(options.optimizer),
      value("lr", "RATE", options.learning_rate, "The learning rate. Default: 0.001, or less for a large model"),
      value("momentum", "M", options.momentum, "For sgd"),
      value("weight-decay", "W", options.weight_decay, "Spares biases and the scales of norms"),
      value("clip", "NORM", options.clip, "The largest norm of all gradients together"),
      value("schedule", "NAME", options.schedule, with_default("How the learning rate falls", options.schedule))
          .one_of({"constant", "linear", "cosine"}),
      value("warmup", "STEPS", options.warmup, "The learning rate first rises for this many"),
  };
}

Options for_weights(TrainOptions& options) {
  return {
      repeated("train-only", "GLOB", options.train_only, "Train only weights that match; may be repeated"),
      repeated("freeze", "GLOB", options.freeze, "Do not train weights that match; may be repeated"),
      count("classes", "N", options.classes, "Start the last layer afresh with this many outputs, or add one"),
      count("lora", "RANK", options.lora, "Train factors of this rank beside each product and convolution"),
      flag("tie", options.tie, "Train an embedding and the exporter's copy of it as one"),
      value("batch-norm", "NAME", options.batch_norm,
            with_default("What becomes of the running statistics", options.batch_norm))
          .one_of({"frozen", "update"}),
  };
}

Options for_checkpoints(Training& training) {
  TrainOptions& options = training.options;
  return {
      value("checkpoint-dir", "FOLDER", options.checkpoint_dir, "Where to save the run"),
      count("checkpoint-every", "STEPS", options.checkpoint_every, "Default: at the end of each epoch")
          .needing("checkpoint-dir"),
      count("checkpoint-keep", "N", options.checkpoint_keep,
            with_default("How many of the newest to keep", options.checkpoint_keep))
          .needing("checkpoint-dir"),
      flag("resume", options.resume, "Go on from the newest checkpoint, if there is one").needing("checkpoint-dir"),
      value("init-from", "PATH", training.init_from,
            "Start from the weights in safetensors, .npz, ONNX or a TensorFlow checkpoint"),
      repeated("map", "FROM=TO", training.map,
               "Names or scopes in that checkpoint and in the model; FROM=TO@1,0 permutes axes; may be repeated")
          .needing("init-from"),
  };
}

Options for_replicas(Training& training) {
  return {
      value("strategy", "NAME", training.strategy, "How many replicas train")
          .one_of({"default", "one-device", "mirrored", "mpi"}),
      value("devices", "D,D,...", training.devices, "For the replicas, such as cpu:0,cpu:1,cuda:0"),
  };
}

}  // namespace

Option target(std::string& variable) {
  return value("target", "NAME", variable, "The array to predict. Default: label, labels, target or y");
}

Option loss(std::string& variable, const Words& losses, std::string_view by_default) {
  return value("loss", "NAME", variable, with_default("", by_default)).one_of(losses);
}

Options own_loss(std::string& loss_at, std::string& loss_model) {
  return {
      value("loss-at", "TENSOR", loss_at, "What to take the loss of. Default: the first output of floats"),
      value("loss-model", "FILE", loss_model, "An ONNX file that gives the loss from the prediction and the target"),
  };
}

Option optimizer(std::string& variable) {
  return value("optimizer", "NAME", variable, with_default("", variable)).one_of({"sgd", "adam", "adamw"});
}

Options for_loading(Loading& loading) {
  ExecutionOptions& execution = loading.execution;
  const Options where = {
      value("threads", "N", execution.threads, "Default: every core that the process may use"),
      value("device", "cpu|cuda", execution.device, with_default("cuda:N is the GPU of that number", execution.device)),
      value("precision", "NAME", execution.precision,
            with_default("What products and convolutions may round their operands to", execution.precision))
          .one_of({"fp32", "tf32", "bf16"}),
  };
  return joined({{value("adapter", "FILE", loading.adapter, "A LoRA adapter to apply to the model first")},
                 under("Execution", where)});
}

Options for_reading(DatasetOptions& reading) {
  const Options text = {
      value("tokenizer", "FILE", reading.tokenizer, "A tokenizer.json. Default: the one beside the model"),
      value("text-column", "A[,B]", reading.text_columns, "The column of text, or the two of a pair"),
      count("max-length", "N", reading.max_length, "The most tokens in a row. Default: from the model's files"),
  };
  const Options images = {
      value("image-size", "H[,W]", reading.image_size, "The height and width, if the model leaves them free"),
      count("resize", "N", reading.resize, "Scale the shorter side to this and keep the middle. Default: stretch"),
      value("mean", "M[,M,M]", reading.mean, "Subtracted from pixels of 0 to 1, such as 0.485,0.456,0.406"),
      value("std", "S[,S,S]", reading.std, "Then divides them, such as 0.229,0.224,0.225"),
  };
  return joined({under("Text", text), under("Images", images)});
}

Options for_augmenting(DatasetOptions& reading) {
  return under("Images", {value("augment", "NAME", reading.augment, "Change the images at random; flip,crop for both")
                              .one_of({"flip", "crop"})});
}

Options for_predicting(DataOptions& feeding) {
  return {
      value("target", "NAME", feeding.target, "The array that is no input. Default: label, labels, target or y"),
      count("batch-size", "N", feeding.batch_size, "Default: arrays go in whole; 32 texts or images"),
  };
}

Options for_evaluating(DataOptions& feeding, const Words& losses) {
  return joined({
      {target(feeding.target), loss(feeding.loss, losses)},
      own_loss(feeding.loss_at, feeding.loss_model),
      {count("batch-size", "N", feeding.batch_size, "Default: 32")},
  });
}

Options for_training(Training& training, const Words& losses) {
  TrainOptions& options = training.options;
  return joined({
      {target(options.target)},
      under("Steps", for_length(options)),
      under("Loss", for_loss(options, losses)),
      under("Optimizer", for_updates(options)),
      under("What trains", for_weights(options)),
      under("Checkpoints", for_checkpoints(training)),
      under("Execution", for_replicas(training)),
  });
}

}  // namespace burnish::options
