// One thread learns from samples as they arrive, while another serves the newest snapshot.
#include <burnish/operations.h>
#include <burnish/trainer.h>

#include <future>
#include <iostream>
#include <mutex>

namespace {

// Hands the newest model from the thread that learns to those that serve.
class Newest {
 public:
  void publish(burnish::Model model) {
    auto shared = std::make_shared<const burnish::Model>(std::move(model));
    const std::scoped_lock lock(mutex_);
    model_.swap(shared);
  }

  std::shared_ptr<const burnish::Model> get() const {
    const std::scoped_lock lock(mutex_);
    return model_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const burnish::Model> model_;
};

burnish::TensorMap row_of(const burnish::TensorMap& arrays, int64_t row) {
  burnish::TensorMap sample;
  for (const auto& [name, array] : arrays) sample.emplace(name, slice(array, 0, row, 1));
  return sample;
}

}  // namespace

int main(int count, char** words) try {
  if (count != 4) throw burnish::InputError("usage: learn_online MODEL.onnx DATA.npz TUNED.onnx");
  const burnish::Dataset data = burnish::Dataset::load(words[2]);
  const burnish::TensorMap stream = data.arrays();  // stands for samples that arrive one by one
  const int64_t rows = stream.begin()->second.shape()[0];
  burnish::Trainer trainer = burnish::Model::load(words[1]).trainer({.learning_rate = 1e-3});
  trainer.step(row_of(stream, 0));  // settles the task
  Newest newest;
  newest.publish(trainer.snapshot());

  std::future<void> learning = std::async(std::launch::async, [&] {
    for (int64_t step = 1; step < 1000; ++step) {
      trainer.step(row_of(stream, step * 7919 % rows));
      if (step % 10 == 9) newest.publish(trainer.snapshot());
    }
  });
  int64_t served = 0;
  do {
    newest.get()->answers(burnish::Dataset(row_of(stream, served++ % rows)));
  } while (learning.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready);
  learning.get();

  std::cout << "served " << served << " requests during " << trainer.steps() << " steps\n";
  std::cout << "loss on all the data: " << newest.get()->evaluate(data).loss << '\n';
  newest.get()->save(words[3]);
} catch (const burnish::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
