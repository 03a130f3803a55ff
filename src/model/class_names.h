#pragma once

#include "model/network.h"

// The metadata entry `class_names` holds a JSON list of strings.
namespace burnish::model {

constexpr const char* kClassNamesKey = "class_names";

/// From that entry, or else Ultralytics' `names`, or else a scikit-learn classifier's labels. Empty if there are none.
std::vector<std::string> class_names(const Network& network);

/// For a model that keeps its last layer.
void name_classes(Network& network, const std::vector<std::string>& names);

/// For a new last layer: what the metadata says of the old classes is rewritten for the new ones, which may be unnamed.
void replace_classes(Network& network, const std::vector<std::string>& names, int64_t count);

/// Empty unless the text is a JSON list of strings.
std::vector<std::string> names_in_list(const std::string& text);

}  // namespace burnish::model
