#pragma once

namespace burnish::backend {

/// While it lives, the plans that this thread compiles keep no widened or repacked copy of a large constant matrix
/// where that would only save time. Training asks for this, since it would need a copy for each direction.
class WeightsHeldOnce {
 public:
  WeightsHeldOnce() { ++depth(); }
  WeightsHeldOnce(const WeightsHeldOnce&) = delete;
  WeightsHeldOnce& operator=(const WeightsHeldOnce&) = delete;
  ~WeightsHeldOnce() { --depth(); }

  static bool applies() { return depth() > 0; }

 private:
  static int& depth() {
    thread_local int scopes = 0;
    return scopes;
  }
};

}  // namespace burnish::backend
