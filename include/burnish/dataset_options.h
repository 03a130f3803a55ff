#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace burnish {

/// How texts, images and sound become a model's inputs. What is left unset comes from a tuned model's recipe, or else
/// from the files beside the model.
struct DatasetOptions {
  /// The path whose folder is searched for tokenizer.json, preprocessor_config.json and the like. Unset: the model's.
  std::string model;

  /// Of a text file that is not UTF-8 and has no byte-order mark, such as "windows-1252".
  std::string encoding;

  /// For data with splits of its own: "train", "validation" or "test". Unset: the first to train on, else the second.
  std::string split;

  /// Columns that are neither inputs nor targets. Answers repeat them.
  std::vector<std::string> ignored_columns;

  /// Columns of a table whose numbers stand for categories.
  std::vector<std::string> category_columns;

  /// The path of a tokenizer.json.
  std::string tokenizer;

  /// The column of text, or the two of a pair.
  std::vector<std::string> text_columns;

  /// The most tokens in a row, special ones included.
  int64_t max_length = 0;

  /// The height and width of images, or one number for both, where the model leaves them free.
  std::vector<int64_t> image_size;

  /// If not zero: an image's shorter side is scaled to this, and its middle is cut out. Otherwise it is stretched.
  int64_t resize = 0;

  /// A pixel from 0 to 1 becomes (pixel - mean) / std. Each holds a number for each channel, or one for all.
  std::vector<double> mean, std;

  /// The rate of the samples that a model takes, in Hz, where its files do not say.
  int64_t sample_rate = 0;

  /// For Whisper: the code of the language that is spoken, such as "de". Unset: the recipe's, or else it is detected.
  std::string language;

  /// Any of "flip" and "crop", and for a detector "mosaic" and "colour"; or for sound "gain", "shift", "noise" and
  /// "mask". They apply only to the samples that a model trains on. Unset: the task's, which for most is none.
  std::vector<std::string> augment;

  /// Turns the task's own augmentation off.
  bool no_augment = false;
};

}  // namespace burnish
