#pragma once

#include "model/network.h"

// Adapters in the layout of Hugging Face's PEFT: a folder with these two files.
namespace burnish::model {

constexpr const char* kPeftSettingsFile = "adapter_config.json";
constexpr const char* kPeftWeightsFile = "adapter_model.safetensors";

/// True for a folder, and for a path that ends in a slash.
bool names_peft_folder(const std::string& path);

/// The same adapter in burnish's own form, for this network, whose layers it may first part from weights that they
/// share. Rejects a tensor that has no place there, and a setting that is not implemented. `features` is as in NewHead.
checkpoint::Safetensors read_peft_adapter(const std::string& folder, Network& network,
                                          const std::function<Type()>& features);

/// Writes the adapter that the network holds.
void write_peft_adapter(const std::string& folder, const Network& network);

}  // namespace burnish::model
