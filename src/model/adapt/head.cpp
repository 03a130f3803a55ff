#include "model/adapt/head.h"

#include <algorithm>

#include "core/errors.h"
#include "model/class_names.h"
#include "onnx/edits/split_constants.h"

namespace burnish::model {

void split_merged_constants(Network& network, const Notes& notes) {
  if (std::ranges::none_of(network.parameters, importer::is_uniform, &Parameter::value)) return;
  int64_t copies = 0;
  Network split = network;
  for (size_t graph = 0; graph < split.graphs.size(); ++graph)
    split.edit([&](importer::Editor& editor) { copies += importer::split_merged_constants(editor); }, graph);
  if (copies == 0) return;
  network = std::move(split);
  note(notes, fmt::format("the exporter merged unrelated weights that hold one repeated value; each layer has its own "
                          "again, which adds {} to the file",
                          copies));
}

void replace_head(Network& network, const NewHead& head, const Notes& notes) {
  constexpr int64_t kMostClasses = int64_t{1} << 22;
  if (head.outputs < 1 || head.outputs > kMostClasses)
    reject("the number of classes must be from 1 to {}, not {}", kMostClasses, head.outputs);
  network.file().require_supported();
  if (network.graphs.size() > 1) note(notes, "the new layer goes on the encoder, and the decoders are left out");
  network.keep_first_graph();
  std::optional<importer::Head> made;
  network.edit([&](importer::Editor& editor) {
    made = importer::takes_sound(editor.file()) && head.features().rank() == 3
               ? importer::add_sound_head(editor, head.features(), head.outputs, head.seed)
               : importer::rebuild_head(editor, head.outputs, head.seed);
    if (!made && head.keeps_tokens) made = importer::add_token_head(editor, head.features(), head.outputs, head.seed);
    if (!made) made = importer::add_pooled_head(editor, head.features(), head.outputs, head.seed);
  });
  note(notes, made->description);
  network.head = made;
  network.head_outputs = head.outputs;
  replace_classes(network, head.class_names, head.outputs);
}

}  // namespace burnish::model
