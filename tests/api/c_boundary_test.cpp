// What only a caller in C++ can do to the C API. test_c_api.py has the rest.
#include <burnish/c_api.h>
#include <gtest/gtest.h>
#include <onnx/defs/parser.h>

#include <stdexcept>
#include <string_view>

namespace {

constexpr const char* kModel = R"(
  <ir_version: 8, opset_import: ["": 17]>
  model (float[N,2] x) => (float[N,1] out) <float[2,1] w = {1, 2}> { out = MatMul(x, w) })";

class CBoundary : public ::testing::Test {
 protected:
  void SetUp() override {
    onnx::ModelProto proto;
    ASSERT_TRUE(onnx::OnnxParser::Parse(proto, kModel).IsOK());
    const std::string bytes = proto.SerializeAsString();
    ASSERT_EQ(burnish_model_load_bytes(bytes.data(), bytes.size(), nullptr, &model_), BURNISH_OK);
    const float numbers[] = {1, 2};
    const int64_t shape[] = {1, 2};
    burnish_arrays* arrays = nullptr;
    burnish_arrays_create(&arrays);
    burnish_arrays_set(arrays, "x", "float32", 2, shape, numbers, 8);
    burnish_arrays_set(arrays, "y", "float32", 1, shape, numbers, 4);
    ASSERT_EQ(burnish_data_from_arrays(model_, arrays, nullptr, &data_), BURNISH_OK);
    burnish_arrays_free(arrays);
  }

  void TearDown() override {
    burnish_data_free(data_);
    burnish_model_free(model_);
  }

  /// Calls `at_step` after the first step.
  int train(void (*at_step)()) {
    const char* const options[] = {"loss=mse", nullptr};
    const burnish_callback callback = [](const char* kind, const burnish_event*, void* context) {
      if (std::string_view(kind) == "step") (*static_cast<void (**)()>(context))();
      return 0;
    };
    return burnish_model_train(model_, data_, nullptr, options, callback, static_cast<void*>(&at_step));
  }

 private:
  burnish_model* model_ = nullptr;
  burnish_data* data_ = nullptr;
};

TEST_F(CBoundary, NoExceptionEscapesAndTheModelLivesOn) {
  EXPECT_EQ(train([] { throw std::logic_error("mine"); }), BURNISH_FAILED);
  EXPECT_STREQ(burnish_last_error(), "mine");
  EXPECT_EQ(train([] { throw std::bad_alloc(); }), BURNISH_FAILED);
  EXPECT_STREQ(burnish_last_error(), "out of memory");
  EXPECT_EQ(train([] { throw 7; }), BURNISH_FAILED);  // NOLINT(bugprone-std-exception-baseclass)
  EXPECT_EQ(train([] {}), BURNISH_OK);
}

}  // namespace
