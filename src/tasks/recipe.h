#pragma once

#include "feed/input_recipe.h"
#include "model/network.h"

namespace burnish::tasks {

/// Everything that was decided about a model's task and inputs. A tuned file stores it, so that it is used rightly with
/// no options. The names of the classes are part of it, and have a metadata entry of their own, which other tools read.
struct Recipe {
  std::string task;

  /// Empty for a loss of the user's own.
  std::string loss;

  /// The tensors that the loss is taken of.
  std::vector<std::string> outputs;

  /// The data's columns that are predicted.
  std::vector<std::string> targets;

  /// The task's own decisions, such as an embedder's pooling.
  std::map<std::string, std::string> settings;

  feed::InputRecipe inputs;
};

/// docs/tasks.md gives the format.
std::string to_json(const Recipe& recipe);

/// `place` is for messages. Rejects a version that is newer than this build's.
Recipe recipe_from(const std::string& json, const std::string& place);

/// The task that a stored recipe names, whatever its version. Empty if it names none.
std::string task_in(const std::string& json);

/// Absent for a model that burnish has not tuned.
std::optional<Recipe> recorded_recipe(const model::Network& network);

}  // namespace burnish::tasks
