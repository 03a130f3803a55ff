#pragma once

#include <cstdint>

// What bounds a graph both as it is stored and once its functions are inlined. docs/limits.md has every limit.
namespace burnish::importer {

constexpr int64_t kMostNodes = int64_t{1} << 20;

/// Of subgraphs. Protobuf parses little more.
constexpr int kDeepestGraphs = 30;

}  // namespace burnish::importer
