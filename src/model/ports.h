#pragma once

#include "onnx/model_file.h"

// A graph's inputs and outputs, as it declares them.
namespace burnish::model {

/// "float32[batch,3,224,224]".
std::string declared_type(const importer::Port& port);

/// "'x', 'mask'".
std::string names_of(const std::vector<importer::Port>& ports);

/// The axis `free_axis`, if it is not negative, may have any length.
bool fits(const importer::Port& port, const Shape& shape, int64_t free_axis = -1);

/// For an input that all samples of a batch share, such as a sampling rate.
constexpr int64_t kShared = -1;

/// The axis of an input that counts the samples, or kShared. It is the first, unless the file's names for its axes, or
/// the lengths that it fixes, say otherwise: a recurrent state is [layers, batch, width].
int64_t sample_axis(const importer::Port& port, const importer::ModelFile& file);

/// For each of the file's inputs.
Axes sample_axes(const importer::ModelFile& file);

}  // namespace burnish::model
