#pragma once

#include "onnx/message/editor.h"

// Nodes that let a graph take and give numbers of any size, while its layers see numbers of about unit size.
namespace burnish::importer {

/// A raw number is `offset + scale * scaled`. There is one of each for every feature, or one for all.
struct Scaling {
  std::vector<double> offset, scale;
};

/// The constants that these edits add. None of them trains.
constexpr const char* kInputOffset = "scaling.input_offset";
constexpr const char* kInputScale = "scaling.input_scale";
constexpr const char* kOutputOffset = "scaling.output_offset";
constexpr const char* kOutputScale = "scaling.output_scale";

/// Puts a Sub and a Div behind the model's only input. With `keeps_function`, the first layers make up for them.
/// False unless the input goes straight into dense layers of floats, which to keep the function must have biases.
bool scale_input(Editor& editor, const Scaling& scaling, bool keeps_function);

/// The root of the first layers' mean square output, for inputs of these means and deviations. Zero if there are none.
double first_layer_size(const Editor& editor, const Scaling& inputs);

/// Puts a Mul and an Add before an output. False unless it comes straight from a dense layer.
bool scale_output(Editor& editor, const std::string& output, const Scaling& scaling);

}  // namespace burnish::importer
