#pragma once

#include "onnx/message/editor.h"

namespace burnish::importer {

/// A last layer with fresh weights.
struct Head {
  std::string weight, bias;  // the bias may be absent
  std::string description;
};

/// Gives the last layer this many outputs, and changes the shapes after it to match. Empty if the model does not end
/// in a layer, as an encoder does not.
std::optional<Head> rebuild_head(Editor& editor, int64_t classes, uint64_t seed);

/// True for a model whose input has the name that Transformers gives a waveform or a spectrogram.
bool takes_sound(const ModelFile& file);

/// For such a model, whose prediction is `features` of [N,frames,width]: a new last layer, whose scores are averaged
/// over the frames that are not padding.
Head add_sound_head(Editor& editor, const Type& features, int64_t classes, uint64_t seed);

/// Averages the model's prediction, of type `features`, over its tokens or pixels, and adds a layer. That gives the
/// model's only output, "logits".
Head add_pooled_head(Editor& editor, const Type& features, int64_t classes, uint64_t seed);

/// The same with no averaging, so that each token gets scores.
Head add_token_head(Editor& editor, const Type& features, int64_t classes, uint64_t seed);

}  // namespace burnish::importer
