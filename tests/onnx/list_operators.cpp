// Prints a line for each operator: its name, and the attributes that it takes.
#include <fmt/format.h>

#include "onnx/registry.h"

int main() {
  for (const auto& [name, known] : burnish::importer::registry().operators())
    fmt::println("{} {}", name, known.attributes);
}
