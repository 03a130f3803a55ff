#include <gmock/gmock.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>

#include "burnish/checkpoint.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Each element is different, and most have no short binary form.
Tensor ramp(const Shape& shape, float first = 0) {
  std::vector<float> values(Tensor::full(shape, 0).size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = first + 0.1F * static_cast<float>(i);
  return Tensor::of(shape, values);
}

Tensor zeros(const Shape& shape) { return Tensor::of(shape, std::vector<float>(Tensor::full(shape, 0).size())); }

MATCHER_P(Is, expected, "") { return arg.shape() == expected.shape() && arg.to_vector() == expected.to_vector(); }

template <class... Phrases>
auto rejects(const Phrases&... phrases) {
  return ThrowsMessage<InputError>(AllOf(HasSubstr(""), HasSubstr(phrases)...));
}

class InFolder : public ::testing::Test {
 protected:
  InFolder() { mkdtemp(folder_.data()); }
  ~InFolder() override { fs::remove_all(folder_); }

  std::string folder_ = (fs::temp_directory_path() / "burnish-XXXXXX").string();
  std::string file() const { return folder_ + "/model.safetensors"; }
};

struct Setting {
  std::string name, strategy;
  std::vector<std::string> devices;
};

void PrintTo(const Setting& setting, std::ostream* out) { *out << setting.name; }

class EachStrategy : public InFolder, public ::testing::WithParamInterface<std::tuple<Setting, bool>> {
 protected:
  void SetUp() override {
    const Setting& setting = std::get<0>(GetParam());
    if (setting.strategy == "mpi" && std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) {
      GTEST_SKIP() << "it needs mpirun, under which tests/distributed runs it";
    }
    try {
      strategy_ = Strategy::named(setting.strategy, setting.devices);
    } catch (const InputError& error) {
      if (setting.devices.empty() || !setting.devices.back().starts_with("cuda")) throw;
      GTEST_SKIP() << "it needs a GPU; tests/distributed runs it on simulated ones: " << error.what();
    }
    scope_ = Scope(strategy_);
    const Scope saved(strategy_);
    saved.variable("var1", var1_);
    saved.variable("var2", var2_);
    saved.save(file());
  }

  void in_mode(const std::function<void()>& body) const {
    std::get<1>(GetParam()) ? strategy_.run([&](int) { body(); }) : body();
  }

  static void expect_everywhere(const Variable& variable, const Tensor& expected) {
    EXPECT_THAT(variable.value(), Is(expected));
    for (const Tensor& copy : variable.copies()) EXPECT_THAT(copy, Is(expected));
  }

  Strategy strategy_;
  Scope scope_;
  Tensor var1_ = ramp({1, 10}, 1), var2_ = ramp({10, 10}, -3);
};

TEST_P(EachStrategy, InitFromCheckpoint) {
  in_mode([&] {
    const Variable first = scope_.variable("new_var1", zeros({1, 10}));
    const Variable second = scope_.variable("new_var2", zeros({10, 10}), Sync::Mean);
    init_from_checkpoint(scope_, folder_, {{"var1", "new_var1"}, {"var2", "new_var2"}});
    expect_everywhere(first, var1_);
    expect_everywhere(second, var2_);
  });
}

TEST_P(EachStrategy, InitFromDifferentNameObject) {
  in_mode([&] {
    const Variable first = scope_.variable("new_var1", zeros({1, 10}));
    init_from_checkpoint(scope_, folder_, {{"var1", std::string("new_") + "var1"}});
    expect_everywhere(first, var1_);
  });
}

TEST_P(EachStrategy, InitFromTensorFlowsOwnCheckpoint) {
  const std::string plain = SHARED_FOLDER "/checkpoints/plain";
  if (!fs::exists(plain)) GTEST_SKIP() << plain << " is missing";
  in_mode([&] {
    const Variable first = scope_.variable("new_var1", zeros({1, 10}));
    const Variable second = scope_.variable("new_var2", zeros({10, 10}), Sync::Mean);
    init_from_checkpoint(scope_, plain, {{"var1", first}, {"var2", second}});
    expect_everywhere(first, load_variable(plain + ".npz", "var1"));
    expect_everywhere(second, load_variable(plain + ".npz", "var2"));
  });
}

TEST_P(EachStrategy, EveryReplicaGetsTheRejection) {
  in_mode([&] {
    const Variable first = scope_.variable("new_var1", zeros({1, 10}));
    EXPECT_THAT([&] { init_from_checkpoint(scope_, folder_, {{"var1", first}, {"var9", first}}); },
                rejects("no 'var9'"));
    expect_everywhere(first, zeros({1, 10}));
  });
}

TEST_P(EachStrategy, TheFirstReplicasArgumentsWin) {
  const Variable variable = scope_.variable("v", zeros({1, 10}));
  std::atomic<int> calls = 0;
  strategy_.run([&](int replica) {
    ++calls;
    const WarmStart report = init_from_checkpoint(scope_, replica == 0 ? folder_ : "nowhere", {{"var1", variable}});
    EXPECT_THAT(report.unused, ElementsAre("var2"));
    EXPECT_EQ(scope_.variable("made", Tensor::of<int>({}, {replica + 5})).value().item<int>(), 5);
  });
  EXPECT_EQ(calls, std::ssize(variable.copies()));
  expect_everywhere(variable, var1_);
}

TEST_P(EachStrategy, SyncOnReadVariablesSaveTheirAggregateAndRestoreItsShares) {
  const Variable sum = scope_.variable("sum", zeros({}), Sync::Sum);
  const Variable mean = scope_.variable("mean", zeros({}), Sync::Mean);
  const Variable count = scope_.variable("count", Tensor::of<int64_t>({2}, {7, -7}), Sync::Sum);
  strategy_.run([&](int replica) {
    for (const Variable& variable : {sum, mean})
      variable.assign(Tensor::of<int>({}, {6 * (replica + 1)}).astype(DType::Float32));
    EXPECT_EQ(sum.value().item(), 6 * (replica + 1));
  });
  const int n = strategy_.replicas();
  scope_.save(file());
  if (strategy_.rank() == 0) {
    EXPECT_EQ(load_variable(file(), "sum").item(), 3 * n * (n + 1));
    EXPECT_EQ(load_variable(file(), "mean").item(), 3 * (n + 1));
  }
  init_from_checkpoint(scope_, file());
  for (const Variable& variable : {sum, mean}) {
    for (const Tensor& copy : variable.copies()) EXPECT_EQ(copy.item(), 3 * (n + 1));
  }
  EXPECT_EQ(sum.value().item(), 3 * n * (n + 1));
  EXPECT_THAT(count.value().to_vector<int64_t>(), ElementsAre(7, -7));
}

const auto kSettings = ::testing::Values(Setting{"Default", "default"}, Setting{"OneDevice", "one-device", {"cpu:0"}},
                                         Setting{"MirroredTwoCpus", "mirrored", {"cpu:0", "cpu:1"}},
                                         Setting{"MirroredThreeCpus", "mirrored", {"cpu:0", "cpu:1", "cpu:2"}},
                                         Setting{"MirroredCpuAndGpu", "mirrored", {"cpu:0", "cuda:0"}},
                                         Setting{"MirroredTwoGpus", "mirrored", {"cuda:0", "cuda:1"}},
                                         Setting{"Mpi", "mpi"}, Setting{"MpiWithGpus", "mpi", {"cuda:0", "cuda:1"}});

std::string case_name(const ::testing::TestParamInfo<std::tuple<Setting, bool>>& info) {
  return std::get<0>(info.param).name + (std::get<1>(info.param) ? "InReplicaMode" : "");
}

INSTANTIATE_TEST_SUITE_P(WarmStart, EachStrategy, ::testing::Combine(kSettings, ::testing::Bool()), case_name);

TEST(ReplicaMode, ReplicasThatMakeDifferentCallsAreToldAndDoNotHang) {
  const Strategy strategy = Strategy::mirrored({"cpu:0", "cpu:1"});
  const Scope scope(strategy);
  const auto run = [&](const std::function<void()>& second) {
    strategy.run([&](int replica) { replica == 0 ? (void)scope.variable("v", Tensor()) : second(); });
  };
  EXPECT_THAT([&] { run([] {}); }, rejects("replica 1 ended"));
  EXPECT_THAT([&] { run([&] { scope.save("unused"); }); }, rejects("differ in the call"));
  EXPECT_THROW(run([] { throw std::range_error("its own"); }), std::range_error);
  EXPECT_THAT([&] { run([&] { strategy.run([](int) {}); }); }, rejects("inside Strategy::run"));
  EXPECT_THAT([&] { run([] { Scope().variable("w", Tensor()); }); }, rejects("another strategy"));
}

class Maps : public InFolder {
 protected:
  Maps() { save_variables(file(), {{"old/a", a_}, {"old/b", b_}, {"old/surplus", a_}, {"a", b_}}); }

  WarmStart load(const AssignmentMap& map) const { return init_from_checkpoint(scope_, file(), map); }

  Scope scope_;
  Tensor a_ = ramp({2, 3}), b_ = ramp({2, 3}, 9);
};

TEST_F(Maps, OneTensorFeedsSeveralVariablesAndTheRestKeepTheirOwn) {
  const std::vector<Variable> all{scope_.variable("x", b_), scope_.variable("y", b_), scope_.variable("z", b_)};
  const WarmStart report = load({{"old/a", "x"}, {"old/a:0", all[1]}});
  EXPECT_THAT(all[0].value(), Is(a_));
  EXPECT_THAT(all[1].value(), Is(a_));
  EXPECT_THAT(all[2].value(), Is(b_));
  EXPECT_THAT(report.not_loaded, ElementsAre("z"));
  EXPECT_THAT(report.unused, ElementsAre("a", "old/b", "old/surplus"));
}

TEST_F(Maps, EveryFormOfScope) {
  const Variable inner = scope_.nested("new").variable("a", zeros({2, 3}));
  load({{"old/", "new/"}});
  EXPECT_THAT(inner.value(), Is(a_));
  load({{"/", "new/"}});
  EXPECT_THAT(inner.value(), Is(b_));

  scope_ = Scope();
  const Variable outer = scope_.variable("a", zeros({2, 3}));
  load({{"old/", "/"}});
  EXPECT_THAT(outer.value(), Is(a_));
  load({{"/", "/"}});
  EXPECT_THAT(outer.value(), Is(b_));
}

TEST_F(Maps, EntriesApplyInTheOrderOfTheirKeys) {
  const Variable variable = scope_.variable("new/a", zeros({2, 3}));
  load({{"old/b", "new/a"}, {"old/", "new/"}});
  EXPECT_THAT(variable.value(), Is(b_));
}

TEST_F(Maps, PartsGetTheirSlicesByNameByListAndByScope) {
  const std::vector<Variable> parts{scope_.variable("new/a/part_0", zeros({2, 1})),
                                    scope_.variable("new/a/part_1", zeros({2, 2}))};
  for (const Assignment& entry : AssignmentMap{{"old/a", "new/a"}, {"old/a", parts}, {"old/", "new/"}}) {
    for (const Variable& part : parts) part.assign(zeros(part.value().shape()));
    load({entry});
    const std::vector<float> a = a_.to_vector();
    EXPECT_THAT(parts[0].value().to_vector(), ElementsAre(a[0], a[3]));
    EXPECT_THAT(parts[1].value().to_vector(), ElementsAre(a[1], a[2], a[4], a[5]));
  }
}

TEST_F(Maps, PartsAreInTheOrderOfTheirNumbersNotOfTheirNames) {
  save_variables(file(), {{"long", ramp({12})}});
  std::vector<Variable> parts;
  parts.reserve(12);
  for (int i = 0; i < 12; ++i) parts.push_back(scope_.variable("long/part_" + std::to_string(i), zeros({1})));
  load({});
  for (int i = 0; i < 12; ++i) EXPECT_EQ(parts[i].value().item(), ramp({12}).at({i}));
}

TEST_F(Maps, AnEntryCanPermuteAxes) {
  const Variable variable = scope_.variable("new/a", zeros({3, 2}));
  EXPECT_THAT([&] { load({{"old/a", variable}}); }, rejects("float32[2,3]", "float32[3,2]", "permute"));
  for (const char* text : {"old/a=new/a@1,0", "old/=new/@1,0"}) {
    variable.assign(zeros({3, 2}));
    load({Assignment::parse(text)});
    EXPECT_EQ(variable.value().at({2, 0}), a_.at({0, 2}));
  }
}

TEST_F(Maps, EveryFaultIsListedAndNothingChanges) {
  const Variable good = scope_.variable("good", zeros({2, 3}));
  scope_.variable("wide", zeros({2, 4}));
  scope_.variable("whole", zeros({2, 3}).astype(DType::Int32));
  scope_.variable("new/a", zeros({2, 3}));
  scope_.variable("new/c", zeros({2, 3}));
  scope_.variable("turned", zeros({2, 3}));
  const std::vector<Variable> mixed{scope_.variable("p/part_0", zeros({1, 3})),
                                    scope_.variable("q/part_1", zeros({1, 3}))};
  const AssignmentMap map{{"old/a", good},   {"old/a", "wide"},     {"old/a", "whole"},        {"absent", good},
                          {"old/a", "typo"}, {"old/", "new/"},      {"old/", "empty/"},        {"old/", "new/a"},
                          {"old/a", mixed},  {"a", "good", {0, 0}}, {"a", "turned", {2, 1, 0}}};
  EXPECT_THAT(
      [&] { load(map); },
      rejects("'wide' is float32[2,4]", "'whole' is int32[2,3]", "no 'absent'", "model has no 'typo'",
              "no 'old/c' for 'new/c'", "old/=empty/: this matches nothing", "old/=new/a: a scope maps to a scope",
              "not parts of one variable", "[0,0] is no order", "cannot be put in the order [2,1,0]"));
  EXPECT_THAT(good.value(), Is(zeros({2, 3})));
}

TEST_F(Maps, NoCheckpointAndNoEqualNameAreErrors) {
  scope_.variable("other", a_);
  EXPECT_THAT([&] { load({}); }, rejects("none of its names"));
  fs::remove(file());
  EXPECT_THAT([&] { init_from_checkpoint(scope_, folder_); }, rejects(folder_, "no checkpoint"));
}

}  // namespace
}  // namespace burnish
