#pragma once

#include <optional>

#include "burnish/checkpoint.h"
#include "checkpoint/source.h"

namespace burnish::checkpoint {

/// A weight or a variable that a checkpoint may give a value to.
struct Destination {
  enum class Need : uint8_t {
    Required,  // a scope that covers it fails without it
    Optional,  // loaded by a scope if it is there, as a running statistic is
    IfNamed,   // a constant, whose name means nothing in another file
  };

  std::string name, alias;
  Type type;
  Need need = Need::Required;

  /// The graph multiplies by it from the right, and it has lost its name: PyTorch exports a Linear's weight so,
  /// transposed.
  bool is_transposed_linear = false;

  /// For a convolution's filters: the position of its bias among the destinations.
  std::optional<size_t> bias;
};

struct Resolved {
  Arrays values;  // one for each destination; absent where it keeps its own
  WarmStart report;
};

/// Applies an assignment map, or with an empty one matches equal names. Rejects with every fault at once.
/// The values do not lie in the source's files.
Resolved resolve(const Source& source, const std::vector<Destination>& destinations, AssignmentMap map);

}  // namespace burnish::checkpoint
