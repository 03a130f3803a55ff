#pragma once

#include "train/examples.h"

namespace burnish::train {

/// The loss and accuracy over the rows in use. Its plan and packed weights are gone when it returns.
Score evaluate(const Network& network, Examples& examples);

/// The same with the weights that a step is training, which are neither copied nor packed.
/// The replicas share the rows out, and each gets the score of all.
Score evaluate(const Step& step, const runtime::Target& target, Examples& examples, distributed::Group& replicas);

/// The model's outputs: for the arrays as they are if `batch_size` is zero, else for each batch, joined.
Arrays predict(const Network& network, const runtime::Function& inference, Inputs& inputs, int64_t batch_size);

/// Copies `piece`, the result for the consecutive `rows`, into its place in `joined`, which is made on first use.
/// `what` names the result in the rejection of one that has no row for each sample.
void join_rows(Array& joined, const Array& piece, std::span<const int64_t> rows, int64_t all_rows,
               const std::string& what);

}  // namespace burnish::train
