#pragma once

#include "burnish/training.h"
#include "tasks/evaluation.h"

// What `burnish eval` and `burnish predict` do, for every front end.
namespace burnish::run {

Score evaluate(const model::Session& session, const data::Table& data, const DataOptions& options);

void predict(const model::Session& session, const data::Table& data, const DataOptions& options,
             const std::function<void(const Answer&)>& take);

/// Applies the adapter in a file.
void load_adapter(model::Network& network, const std::string& path, const Notes& notes);

/// The type of the model's prediction, for a new last layer to go on where there is no data to find it with.
Type features_of(const model::Network& network);

}  // namespace burnish::run
