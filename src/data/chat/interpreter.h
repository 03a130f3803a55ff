#pragma once

#include <deque>

#include "data/chat/builtins.h"
#include "data/chat/syntax.h"

namespace burnish::data::jinja {

/// Rejects a fault in the template, and messages that it refuses, with `place`.
std::string render(const Node& program, Variables variables, const std::string& place);

struct Scope {
  Variables variables;
  std::shared_ptr<Scope> outer;
};

/// What a template gives to raise_exception.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// range, namespace and the like. A new namespace is kept in `namespaces`.
bool is_global_function(std::string_view name);
Value call_global(const std::string& name, const Arguments& arguments, std::deque<Variables>& namespaces,
                  Budget& budget);

}  // namespace burnish::data::jinja
