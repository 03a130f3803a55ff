#include <cstdio>

#include "onnx/registry.h"

int main() {
  for (const auto& entry : burnish::importer::registry().operators()) std::puts(entry.first.c_str());
}
