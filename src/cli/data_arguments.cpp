#include "cli/data_arguments.h"

namespace burnish::cli {

Option DataArguments::add_to(const Command& command, std::string& target) {
  const Option data =
      command.add("--data", path, "A .npz, .npy, IDX, CSV, JSON Lines or .txt file, or a folder of images");
  command.add("--target", target, "The array to predict. Default: y, label, labels or target");

  const Command text = command.under("TEXT");
  text.add("--tokenizer", options.tokenizer, "A tokenizer.json. Default: the one beside the model");
  text.add("--text-column", options.text_columns, "The column of text, or the two of a pair: A,B").split_at_commas();
  text.add_count("--max-length", options.max_length, "The most tokens in a row. Default: from the model's files");

  const Command images = command.under("IMAGES");
  images.add("--image-size", options.image_size, "HEIGHT,WIDTH or one number, if the model leaves it free")
      .split_at_commas();
  images.add_count("--resize", options.resize, "Scale the shorter side to this and keep the middle. Default: stretch");
  images.add("--mean", options.mean, "Taken from pixels of 0..1, such as 0.485,0.456,0.406").split_at_commas();
  images.add("--std", options.std, "Then divides them, such as 0.229,0.224,0.225").split_at_commas();
  return data;
}

void DataArguments::add_augmentation_to(const Command& command) {
  const Command images = command.under("IMAGES");
  images.add("--augment", options.augment, "flip, crop or flip,crop").split_at_commas();
}

Dataset DataArguments::load(const std::string& data_path, const std::string& model_path) const {
  DatasetOptions for_model = options;
  for_model.model = model_path;
  return Dataset::load(data_path, for_model);
}

}  // namespace burnish::cli
