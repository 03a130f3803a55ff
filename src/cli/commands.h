#pragma once

#include <memory>
#include <utility>

#include "cli/command.h"

namespace burnish::cli {

// Each adds one command to the program. A command reports failure by throwing.
void add_inspect(const Command& program);
void add_run(const Command& program);
void add_train(const Command& program);
void add_eval(const Command& program);
void add_predict(const Command& program);
void add_generate(const Command& program);
void add_quantize(const Command& program);
void add_grad(const Command& program);
void add_bench(const Command& program);
void add_check(const Command& program);
void add_checkpoint(const Command& program);

/// Adds a command whose action reads `Arguments`, which the caller's options then fill.
template <class Arguments>
std::pair<Command, Arguments&> add_command(const Command& parent, void (*action)(const Arguments&),
                                           const std::string& name, const std::string& purpose,
                                           const std::string& example) {
  const auto arguments = std::make_shared<Arguments>();
  return {parent.add_command(name, purpose, example, [action, arguments] { action(*arguments); }), *arguments};
}

inline options::Option json_flag(bool& json) { return options::flag("json", json, "Print JSON"); }

}  // namespace burnish::cli
