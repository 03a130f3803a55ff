#pragma once

#include <set>

#include "autodiff/vjp.h"
#include "graph/builder.h"
#include "graph/reference.h"
#include "runtime/function.h"
#include "support/arrays.h"

namespace burnish::testing {

using Body = std::function<ir::Values(const ir::Values&)>;

inline runtime::Function compiled(const Body& body, const runtime::Target& target = {},
                                  std::vector<int> overwrites = {}) {
  return runtime::Function([body](const ir::Values& x, ir::Reader&) { return body(x); }, target, std::move(overwrites));
}

inline Arrays by_reference(const Body& body, const Arrays& inputs) {
  const ir::Values parameters = ir::parameters(types_of(inputs));
  return ir::evaluate({parameters, body(parameters)}, inputs);
}

/// The body's outputs, and then its inputs' cotangents for seeded cotangents of the first output.
inline Body with_gradients(const Body& body) {
  return [body](const ir::Values& x) {
    ir::Values results = body(x);
    const ir::Value seed = ir::constant(Random(1).array(results[0].type()));
    for (const ir::Value& gradient : ir::vjp({results[0]}, x, {seed})) {
      if (gradient) results.push_back(gradient);
    }
    return results;
  };
}

/// Runs the body compiled, on one thread and on three, and expects what the reference evaluator gives.
/// Gives the kernels that ran, as "kernel/implementation".
inline std::set<std::string> expect_as_reference(const Body& body, const Arrays& inputs, double tolerance = 2e-5) {
  const Arrays expected = by_reference(body, inputs);
  const auto profile = std::make_shared<runtime::Profile>();
  for (const int threads : {1, 3}) {
    const Arrays actual = compiled(body, {.threads = threads, .profile = profile})(inputs);
    EXPECT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_TRUE(is_close(actual[i], expected[i], tolerance)) << "output " << i << " on " << threads << " threads";
    }
  }
  std::set<std::string> kernels;
  for (const auto& time : profile->kernels()) kernels.insert(time.kernel + "/" + time.implementation);
  return kernels;
}

}  // namespace burnish::testing
