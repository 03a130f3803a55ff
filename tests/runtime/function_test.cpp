#include <gmock/gmock.h>
#include <sys/wait.h>

#include <future>
#include <thread>

#include "autodiff/scan.h"
#include "core/errors.h"
#include "core/memory.h"
#include "support/compiled.h"

namespace burnish::testing {
namespace {

using namespace ir;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Array floats(const std::vector<float>& values) { return Array::of({std::ssize(values)}, values); }

TEST(Function, TracesOncePerShapeAndPerGuardedValue) {
  int traces = 0;
  const runtime::Function function([&](const Values& x, Reader& reader) -> Values {
    ++traces;
    const bool is_positive = reader.read(greater(sum(x[0]), 0)).get<int64_t>(0) != 0;
    return {slice(is_positive ? x[0] : -x[0], 0, 0, reader.read(x[1]).get<int64_t>(0))};
  });
  const auto call = [&](const std::vector<float>& x, double count) {
    return function({floats(x), Array::scalar(count, DType::Int64)})[0].to_vector<double>();
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(call({1, 2, 3}, 2), ElementsAre(1, 2));
    EXPECT_THAT(call({4, 5, 6}, 2), ElementsAre(4, 5));
    EXPECT_THAT(call({-1, -2, 0}, 2), ElementsAre(1, 2));
    EXPECT_THAT(call({1, 2, 3}, 1), ElementsAre(1));
    EXPECT_THAT(call({7, 8}, 1), ElementsAre(7));
  }
  EXPECT_EQ(traces, 4);
}

TEST(Function, OverwritesInputsOnlyAfterTheirLastUse) {
  const auto swap =
      compiled([](const Values& x) -> Values { return {x[1] + 1, x[0] * 2, reverse(x[2], 0) + x[2]}; }, {}, {0, 1, 2});
  const Arrays state{floats({1, 2}), floats({10, 20}), floats({1, 5})};
  swap(state);
  EXPECT_THAT(state[0].to_vector<double>(), ElementsAre(11, 21));
  EXPECT_THAT(state[1].to_vector<double>(), ElementsAre(2, 4));
  EXPECT_THAT(state[2].to_vector<double>(), ElementsAre(6, 6));
}

TEST(Function, AllocatesNoTensorOnReplay) {
  Random random(1);
  const auto function = compiled(with_gradients([](const Values& x) { return Values{relu(matmul(x[0], x[1]))}; }));
  const Arrays inputs{random.floats({8, 9}), random.floats({9, 10})};
  Arrays outputs;
  function.run(inputs, outputs);
  const size_t before = allocation_count();
  function.run(inputs, outputs);
  EXPECT_EQ(allocation_count(), before);
}

TEST(Function, RunsFromSeveralThreadsAtOnce) {
  const auto function =
      compiled([](const Values& x) { return Values{sum(matmul(x[0], matrix_transpose(x[0])))}; }, {.threads = 1});
  std::vector<std::jthread> threads;
  for (int64_t n = 1; n <= 4; ++n) {
    threads.emplace_back([&function, n] {
      const Array ones = Array::of({n, 50}, std::vector<float>(n * 50, 1));
      for (int i = 0; i < 200; ++i) ASSERT_EQ(function({ones})[0].get<int64_t>(0), n * n * 50);
    });
  }
}

// Calls with one element are held up while they are traced, until `release` is set.
runtime::Function held_up(std::promise<void>& is_tracing, std::shared_future<void> release) {
  return compiled(
      [&is_tracing, release = std::move(release)](const Values& x) {
        if (x[0].size() == 1) {
          is_tracing.set_value();
          release.wait();
        }
        return Values{x[0] + 1};
      },
      {.threads = 1});
}

TEST(Function, ServesReadyPlansWhileAnotherCompilesAndCompilesEachOnce) {
  std::promise<void> is_tracing;
  std::promise<void> release;
  const auto function = held_up(is_tracing, release.get_future());
  function({floats({1, 2})});
  const size_t before = runtime::plans_compiled();
  {
    const auto call = [&] { EXPECT_THAT(function({floats({4})})[0].to_vector<double>(), ElementsAre(5)); };
    const std::jthread first(call);
    is_tracing.get_future().wait();
    const std::jthread second(call);
    EXPECT_THAT(function({floats({1, 2})})[0].to_vector<double>(), ElementsAre(2, 3));
    release.set_value();
  }
  EXPECT_EQ(runtime::plans_compiled(), before + 1);
}

TEST(Function, CompilesInAChildThatWasForkedDuringACompilation) {
  std::promise<void> is_tracing;
  std::promise<void> release;
  const auto function = held_up(is_tracing, release.get_future());
  const std::jthread busy([&] { function({floats({4})}); });
  is_tracing.get_future().wait();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(static_cast<int>(function({floats({1, 6})})[0].get<int64_t>(1)));
  }
  int status = 0;
  waitpid(child, &status, 0);
  release.set_value();
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

TEST(Function, NamesTheNodeWhoseIndexIsOutOfRange) {
  const auto lookup = compiled([](const Values& x) {
    const OriginScope scope("node 'embedding' (Gather)");
    return Values{gather(x[0], x[1], 0)};
  });
  EXPECT_THAT([&] { lookup({floats({1, 2}), Array::scalar(2, DType::Int64)}); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("'embedding'"), HasSubstr("index 2"))));
}

TEST(Function, EmptyAxesGiveIdentitiesAndNoStaleMemory) {
  const auto body = [](const Values& x) -> Values {
    return {matmul(x[0], matrix_transpose(x[0])) + 1, sum(x[0], {1}), reduce(Fn::Max, x[0], {1}), exp(x[0])};
  };
  const Arrays results = compiled(body)({Array::zeros({DType::Float32, {2, 0}})});
  EXPECT_THAT(results[0].to_vector<double>(), ElementsAre(1, 1, 1, 1));
  EXPECT_THAT(results[1].to_vector<double>(), ElementsAre(0, 0));
  EXPECT_THAT(results[2].to_vector<double>(), ElementsAre(-INFINITY, -INFINITY));
  EXPECT_EQ(results[3].shape(), (Shape{2, 0}));
}

TEST(Function, ReplaysAScanBodyInEitherDirection) {
  Random random(2);
  for (const int64_t length : {0, 1, 4, 5}) {
    const auto recurrence = [&](const Values& x) {
      return scan({x[0]}, {x[1]}, length, length == 4, [&](const Values& state, const Values& rows) -> Values {
        const Value next = ir::tanh(matmul(state[0], x[2]) + rows[0]);
        return {next, next * 2};
      });
    };
    const auto kernels = expect_as_reference(
        with_gradients(recurrence),
        {random.floats({3, 64}), random.floats({length, 3, 64}), random.array({DType::Float32, {64, 64}}, -0.2, 0.2)});
    EXPECT_EQ(kernels.contains("MatMul/gemm"), length > 0);
  }
}

TEST(Function, ThreadsTakePartsOfARecurrencesBatchUnlessSamplesMix) {
  Random random(3);
  for (int trial = 0; trial < 12; ++trial) {
    const int64_t length = random.between(6, 9);
    const int64_t batch = trial % 4 == 3 ? 19 : 18;
    const int mixing = trial % 3;
    const Array weights = random.array({DType::Float32, {64, 128}}, -0.2, 0.2);
    const auto recurrence = [&](const Values& x) {
      return scan({x[0], -x[0]}, {x[1]}, length, trial % 2 == 0,
                  [&](const Values& state, const Values& rows) -> Values {
                    const Value gates = matmul(state[0], constant(weights)) + rows[0] + x[2];
                    Value cell = sigmoid(slice(gates, 1, 0, 64)) * state[1] + ir::tanh(slice(gates, 1, 64, 64));
                    if (mixing == 1) cell = cell - reverse(state[1], 0);
                    if (mixing == 2) cell = cell * x[0];
                    return {ir::tanh(cell), cell, concat({cell, state[0]}, 1)};
                  });
    };
    const Arrays inputs{random.floats({batch, 64}), random.floats({length, batch, 128}), random.floats({128})};
    expect_as_reference(recurrence, inputs);
    const auto profile = std::make_shared<runtime::Profile>();
    compiled(recurrence, {.threads = 3, .profile = profile})(inputs);
    const auto is_part = [](const runtime::KernelTime& time) { return time.shapes.starts_with("6x64"); };
    EXPECT_EQ(std::ranges::any_of(profile->kernels(), is_part), mixing == 0 && batch == 18) << trial;
  }
}

TEST(Function, VerboseModeWritesAStartAndAnExecLine) {
  setenv("BURNISH_VERBOSE", "1", 1);
  const auto function = compiled([](const Values& x) {
    const OriginScope scope("a, b");
    return Values{matmul(x[0], matrix_transpose(x[0]))};
  });
  unsetenv("BURNISH_VERBOSE");
  ::testing::internal::CaptureStderr();
  function({Array::zeros({DType::Float32, {2, 3}})});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::MatchesRegex("burnish_verbose,start,cpu,MatMul,gemm,a_ b,2x3 3x2 -> 2x2\n"
                                      "burnish_verbose,exec,cpu,MatMul,gemm,a_ b,2x3 3x2 -> 2x2,[0-9.]+\n"));
}

}  // namespace
}  // namespace burnish::testing
