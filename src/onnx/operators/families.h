#pragma once

#include "onnx/registry.h"

namespace burnish::importer {

// Each is defined in the file of its name, and called by registry().
void add_activations(Registry& registry);
void add_arithmetic(Registry& registry);
void add_attention(Registry& registry);
void add_casts(Registry& registry);
void add_constants(Registry& registry);
void add_control_flow(Registry& registry);
void add_convolutions(Registry& registry);
void add_einsum(Registry& registry);
void add_encoders(Registry& registry);
void add_features(Registry& registry);
void add_fused_attention(Registry& registry);
void add_images(Registry& registry);
void add_indexing(Registry& registry);
void add_linear_models(Registry& registry);
void add_matrices(Registry& registry);
void add_normalization(Registry& registry);
void add_packed_numbers(Registry& registry);
void add_pooling(Registry& registry);
void add_quantization(Registry& registry);
void add_quantized_layers(Registry& registry);
void add_random(Registry& registry);
void add_recurrent(Registry& registry);
void add_reductions(Registry& registry);
void add_regions(Registry& registry);
void add_resize(Registry& registry);
void add_sampling(Registry& registry);
void add_selection(Registry& registry);
void add_sequences(Registry& registry);
void add_shapes(Registry& registry);
void add_signal(Registry& registry);
void add_slices(Registry& registry);
void add_support_vectors(Registry& registry);
void add_text(Registry& registry);
void add_training(Registry& registry);
void add_trees(Registry& registry);

}  // namespace burnish::importer
