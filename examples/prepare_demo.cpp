// Prepares `make demo`: turns a CSV of 28x28 digits into train.npz and test.npz, and writes an untrained cnn.onnx.
#include <burnish/dataset.h>
#include <onnx/defs/parser.h>
#include <zlib.h>

#include <array>
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

namespace {

constexpr int64_t kSide = 28;

constexpr const char* kGraph = R"(
  <ir_version: 8, opset_import: ["": 17]>
  digits (float[batch,1,28,28] image) => (float[batch,10] logits) {
    conv1 = Conv<pads=[1,1,1,1]>(image, conv1_weight, conv1_bias)
    relu1 = Relu(conv1)
    pool1 = MaxPool<kernel_shape=[2,2], strides=[2,2]>(relu1)
    conv2 = Conv<pads=[1,1,1,1]>(pool1, conv2_weight, conv2_bias)
    relu2 = Relu(conv2)
    pool2 = MaxPool<kernel_shape=[2,2], strides=[2,2]>(relu2)
    features = Flatten(pool2)
    logits = Gemm<transB=1>(features, head_weight, head_bias)
  })";

struct Digits {
  std::vector<float> pixels;
  std::vector<int64_t> labels;

  void save(const std::string& path) const {
    const int64_t count = std::ssize(labels);
    burnish::save_npz(path, {{"image", burnish::Tensor::of({count, 1, kSide, kSide}, pixels)},
                             {"label", burnish::Tensor::of({count}, labels)}});
  }
};

// Each line is the pixels and then the label. The file is sorted by label, so every fifth line makes a fair test set.
void write_data(const std::string& csv, const std::string& folder) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(csv.c_str(), "rb"), gzclose);
  if (!file) throw std::runtime_error("cannot open " + csv);
  Digits train;
  Digits test;
  std::array<char, 1 << 16> line{};
  for (int number = 1; gzgets(file.get(), line.data(), line.size()) != nullptr; ++number) {
    std::vector<float> cells;
    std::istringstream text(line.data());
    for (float cell = 0; text >> cell; text.ignore()) cells.push_back(cell);
    if (cells.size() != kSide * kSide + 1) {
      throw std::runtime_error(csv + ", line " + std::to_string(number) + ": expected 784 pixels and a label");
    }
    Digits& digits = number % 5 == 0 ? test : train;
    for (int64_t i = 0; i < kSide * kSide; ++i) digits.pixels.push_back(cells[i] / 255);
    digits.labels.push_back(static_cast<int64_t>(cells.back()));
  }
  train.save(folder + "/train.npz");
  test.save(folder + "/test.npz");
}

// Drawn as PyTorch draws a new layer: uniformly, within one over the root of the inputs to each output.
void add_layer(onnx::GraphProto& graph, const std::string& name, const burnish::Shape& shape, std::mt19937& random) {
  int64_t fan_in = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) fan_in *= shape[axis];
  const float bound = 1 / std::sqrt(static_cast<float>(fan_in));
  std::uniform_real_distribution<float> draw(-bound, bound);
  const auto add = [&](const std::string& suffix, const burnish::Shape& lengths, int64_t count) {
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(name + suffix);
    tensor.set_data_type(onnx::TensorProto::FLOAT);
    for (const int64_t length : lengths) tensor.add_dims(length);
    for (int64_t i = 0; i < count; ++i) tensor.add_float_data(draw(random));
  };
  add("_weight", shape, shape[0] * fan_in);
  add("_bias", {shape[0]}, shape[0]);
}

void write_model(const std::string& path) {
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, kGraph);
  if (!status.IsOK()) throw std::runtime_error(status.ErrorMessage());
  std::mt19937 random(0);  // NOLINT(bugprone-random-generator-seed): the demo repeats exactly
  add_layer(*model.mutable_graph(), "conv1", {16, 1, 3, 3}, random);
  add_layer(*model.mutable_graph(), "conv2", {32, 16, 3, 3}, random);
  add_layer(*model.mutable_graph(), "head", {10, 32 * 7 * 7}, random);
  std::ofstream file(path, std::ios::binary);
  if (!model.SerializeToOstream(&file) || !file.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) throw std::runtime_error("usage: prepare_demo DIGITS.csv.gz FOLDER");
  write_data(words[1], words[2]);
  write_model(std::string(words[2]) + "/cnn.onnx");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
