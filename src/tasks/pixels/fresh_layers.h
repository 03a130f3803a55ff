#pragma once

#include "tasks/job.h"

// Layers that were exported as they were initialised.
namespace burnish::tasks {

/// Initialisers draw from a uniform or a normal distribution, whose kurtosis is 1.8 or 3. Training gives longer tails.
bool looks_trained(const Array& weight);

/// A batch norm that has seen no data does nothing, so in an untrained export the signal fades from layer to layer, and
/// next to nothing is learnt. Where it has faded by the last convolution, this scales and centres each fresh one on a
/// few samples, as those norms would have (Mishkin and Matas's LSUV).
void standardize_fresh_layers(Job& job);

}  // namespace burnish::tasks
