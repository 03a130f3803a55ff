#include "api/transform_scope.h"

#include <utility>

namespace burnish::api {
namespace {

thread_local const TransformScope* innermost = nullptr;

}  // namespace

TransformScope::TransformScope(ir::Reader* reader)
    : outer_(std::exchange(innermost, this)),
      lifetime_(outer_ != nullptr ? outer_->lifetime_ : std::make_shared<char>()),
      reader_(reader != nullptr || outer_ == nullptr ? reader : outer_->reader_) {}

TransformScope::~TransformScope() { innermost = outer_; }

std::weak_ptr<void> TransformScope::outermost() { return innermost != nullptr ? innermost->lifetime_ : nullptr; }
ir::Reader* TransformScope::reader() { return innermost != nullptr ? innermost->reader_ : nullptr; }

}  // namespace burnish::api
