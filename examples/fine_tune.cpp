// Trains an ONNX model until its loss is small, and saves it.
#include <burnish/model.h>

#include <iostream>

int main(int count, char** words) try {
  if (count != 4) throw burnish::InputError("usage: fine_tune MODEL.onnx DATA.npz TUNED.onnx");
  burnish::Model model = burnish::Model::load(words[1]);
  const burnish::Dataset data = burnish::Dataset::load(words[2]);
  const auto report = [](const burnish::StepReport& step) {
    std::cout << "step " << step.step << ": loss " << step.loss << '\n';
    return step.loss > 0.1;  // false stops the run
  };
  model.train(data, {.learning_rate = 0.01, .epochs = 100, .on_step = report});
  std::cout << "loss on all the data: " << model.evaluate(data).loss << '\n';
  model.save(words[3]);
} catch (const burnish::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
