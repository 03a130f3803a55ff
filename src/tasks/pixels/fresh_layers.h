#pragma once

#include "tasks/job.h"

// Layers that were exported as they were initialised.
namespace burnish::tasks {

enum class Wear : uint8_t {
  Fresh,    // uniform, as PyTorch draws it
  Unclear,  // bell-shaped, as other initialisers make it, and as some training does
  Light,
  Trained,  // with long tails
};

/// What a weight's distribution says of how far it has been trained.
Wear wear_of(const Array& weight);

/// A batch norm that has seen no data does nothing, so in an untrained export the signal fades from layer to layer, and
/// next to nothing is learnt. Where it has faded by the last convolution, this scales and centres each fresh one on a
/// few samples, as those norms would have (Mishkin and Matas's LSUV).
void standardize_fresh_layers(Job& job);

}  // namespace burnish::tasks
