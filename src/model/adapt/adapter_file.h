#pragma once

#include "model/network.h"
#include "model/notes.h"

// An adapter is what LoRA learnt, apart from its model. docs/fine-tuning.md gives the format.
namespace burnish::model {

/// The metadata entry that says how the model's inputs are prepared. An adapter carries it to its model.
constexpr const char* kRecipeKey = "burnish.recipe";

/// Makes a trained network the model to save: LoRA is folded in, and recorded as its adapter, together with any adapter
/// that the network held before. `trained` are the parameters that training changed.
void finish_training(Network& network, const std::vector<size_t>& trained);

/// Makes the network what the run that wrote the adapter would have saved. `path` may be PEFT's folder. Rejects an
/// adapter for another model, and leaves a model that already holds this one as it is. `features` is as in NewHead.
void apply_adapter(Network& network, const std::string& path, const std::function<Type()>& features,
                   const Notes& notes);

/// The model as it was before the adapter that it holds. It shares the weights, and has factors beside them that take
/// the adapter's off again. Absent if it holds none, or one that replaced whole weights.
std::optional<Network> without_adapter(Network network);

}  // namespace burnish::model
