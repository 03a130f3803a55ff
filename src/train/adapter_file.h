#pragma once

#include "checkpoint/safetensors.h"
#include "train/adaptation.h"

// An adapter is what a LoRA run learnt, apart from its model. docs/fine-tuning.md gives the format.
namespace burnish::train {

/// `trained` has not been folded. `chosen` are the weights that training changed.
checkpoint::Safetensors adapter_of(const Network& trained, const std::vector<size_t>& chosen,
                                   const Adaptation& adaptation);

/// The network as the run that wrote the adapter would have saved it. Rejects an adapter for another model.
Network with_adapter(Network network, const std::string& path);

}  // namespace burnish::train
