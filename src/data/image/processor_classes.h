#pragma once

#include "data/settings.h"

namespace burnish::data {

/// What a class does that its settings do not tell.
enum class ProcessorSteps {
  Usual,  // resize, crop, rescale, normalise, pad
  ConvNext,
  Levit,
  PoolFormer,
  Perceiver,
  Dpt,
  Glpn,
  Swin2Sr,
  Yolos,
  Eomt,
  Sapiens,
  PaddleClassifier,
  PaddleLayout,
  PaddleText,
};

/// One of Transformers' classes of image processor.
struct ProcessorClass {
  ProcessorSteps steps = ProcessorSteps::Usual;

  /// The settings that it reads, with their defaults. False stands for a number that has none.
  Setting defaults;
};

/// The class that a processor's file names, or else the one for the model's type in `config`. Rejects an unknown one.
/// Where neither says, the result reads the usual settings and gives no size, mean or deviation of its own.
ProcessorClass processor_class_of(const Setting& file, const Setting& config);

}  // namespace burnish::data
