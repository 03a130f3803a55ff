#pragma once

#include <string_view>

// Each takes any bytes, and either reads them or has them refused with an InputError. Any other end is a finding.
// All but `onnx` take a folder of files: see support/files.h.
namespace burnish::fuzz {

/// .npy, .npz, IDX and gzip; SciPy's sparse layouts.
void arrays(std::string_view input);

/// CSV, TSV, CoNLL and JSON Lines in any encoding; Matrix Market; a file of options.
void tables(std::string_view input);

/// JPEG, PNG and EXIF, and the settings that say how a picture is prepared.
void images(std::string_view input);

/// The labels of YOLO, COCO and VOC, with COCO's outlines.
void boxes(std::string_view input);

/// Sound files, and the settings that say which features are made of them.
void sounds(std::string_view input);

/// tokenizer.json and the settings beside it, and plain text.
void tokenizers(std::string_view input);

/// Safetensors and its index of shards; adapters; a run's checkpoints.
void safetensors(std::string_view input);

/// TensorFlow's checkpoints.
void tensorflow(std::string_view input);

/// Loads a model; if it is small, runs, differentiates, edits or saves it.
void onnx(std::string_view input);

}  // namespace burnish::fuzz
