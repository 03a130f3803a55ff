#pragma once

#include "backend/backend.h"
#include "graph/node.h"

// Each pass takes a graph's outputs and gives those of an equal graph over the same parameters.
namespace burnish::compile {

/// Computes small constants, drops operations that change nothing, and moves broadcasts after element-wise work.
ir::Values simplify(const ir::Values& outputs);

/// Merges nodes with the same op and operands.
ir::Values merge_common(const ir::Values& outputs);

/// Moves transposes towards the outputs, where they cancel. This is what keeps a whole network channels-last.
ir::Values sink_transposes(const ir::Values& outputs);

/// Clamps after a max-pool instead of before it, on fewer elements.
ir::Values pool_before_clamping(const ir::Values& outputs);

/// Finds GELU, layer norm and guarded softmax where they are spelled out.
ir::Values recognize_composites(const ir::Values& outputs);

/// Joins two products and the softmax between them, with whatever scales and masks the scores, into Attention.
ir::Values fuse_attention(const ir::Values& outputs);

/// Joins a CrossEntropy and the dense layer before it into VocabularyLoss.
ir::Values fuse_vocabulary_loss(const ir::Values& outputs);

/// Its backward pass finds the losses too. Where their cotangent does not need them, that is the only pass.
ir::Values take_losses_from_backward(const ir::Values& outputs);

/// Computes only the rows that a later slice keeps. An encoder's last layer often needs just the first token.
ir::Values narrow_to_slices(const ir::Values& outputs);

/// Turns a sum of zero-padded pieces that do not overlap, which is the gradient of a split, into one Concat.
ir::Values merge_zero_padding(const ir::Values& outputs);

/// Lays a recurrence's trained weights out in narrow blocks, which a product reads in place instead of packing them
/// again at every step.
ir::Values block_scan_weights(const ir::Values& outputs);

/// Where every output has a row for each sample, loops over slices of the batch that stay in cache.
ir::Values slice_batch(const ir::Values& outputs, int threads);

/// Drops the stacked results of a Scan that nothing reads.
ir::Values prune_scans(const ir::Values& outputs);

/// Computes float16 and bfloat16 in float32, which has tuned kernels. Only outputs and explicit conversions round.
ir::Values widen_halves(const ir::Values& outputs);

/// Has products, lookups and the vocabulary's loss widen frozen 4-, 8- and 16-bit matrices a part at a time, so that no
/// float32 copy is kept. Products do so in training, and else where they have many rows and the model is large.
ir::Values keep_weights_narrow(const ir::Values& outputs, const backend::Backend& backend);

/// Lets a product of a few rows read block-quantised weights as they are stored.
ir::Values keep_levels_packed(const ir::Values& outputs, const backend::Backend& backend);

/// Decomposes the composites that the back end has no kernel for, and reduces one run of axes at a time.
ir::Values legalize(const ir::Values& outputs, const backend::Backend& backend);

ir::Values fuse_epilogues(const ir::Values& outputs, const backend::Backend& backend);
ir::Values fuse_elementwise(const ir::Values& outputs, const backend::Backend& backend);

/// The passes that keep a graph differentiable and know no back end. Run before differentiating, they shape the
/// backward pass too.
ir::Values canonicalize(const ir::Values& outputs);

/// Every pass, in order.
ir::Values optimize(const ir::Values& outputs, const backend::Backend& backend, int threads);

}  // namespace burnish::compile
