#pragma once

#include "model/network.h"

// An exporter writes a decoder up to three times, each with its own copy of the weights under other names.
namespace burnish::model {

/// Finds the weights that `other` has in common with one of the network's graphs, by their values, and lets those go.
Twin twin_of(const Network& network, size_t graph, const importer::ModelFile::Loaded& other);

/// The twin's file, with its graph's weights as they are now. Rejects one with a weight that trains, where it cannot
/// tell which of the graph's that is.
importer::ModelFile::Loaded with_current_weights(const Network& network, const Twin& twin);

}  // namespace burnish::model
