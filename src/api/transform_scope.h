#pragma once

#include <memory>

#include "graph/tracing.h"

namespace burnish::api {

/// While one lives, this thread is running a function that is being differentiated or traced.
class TransformScope {
 public:
  /// A trace gives the reader for the values that depend on its arguments.
  explicit TransformScope(ir::Reader* reader = nullptr);
  TransformScope(const TransformScope&) = delete;
  TransformScope& operator=(const TransformScope&) = delete;
  ~TransformScope();

  /// Expires when this thread's outermost scope ends. A tensor made before then must keep its history until then.
  static std::weak_ptr<void> outermost();
  static bool is_active() { return !outermost().expired(); }

  /// Null outside a trace.
  static ir::Reader* reader();

 private:
  const TransformScope* outer_;
  std::shared_ptr<void> lifetime_;
  ir::Reader* reader_;
};

}  // namespace burnish::api
