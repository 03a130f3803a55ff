// Fine-tunes model.onnx, and prints what it sees of the objects and exceptions that cross into and out of the library.
#include <burnish/burnish.h>

#include <exception>
#include <iostream>
#include <locale>
#include <sstream>
#include <thread>

namespace {

struct Interrupted {
  std::string reason;
};

void catch_the_librarys_exception() {
  try {
    burnish::Model::load("a file whose name is too long for a short string.onnx");
  } catch (const std::runtime_error& error) {
    const bool is_input_error = dynamic_cast<const burnish::InputError*>(&error) != nullptr;
    std::cout << "input error: " << is_input_error << ": " << error.what() << '\n';
  }
}

void throw_through_the_library(burnish::Model& model, const burnish::Dataset& data) {
  try {
    model.train(data, {.on_step = [](const burnish::StepReport&) -> bool { throw Interrupted{"by the callback"}; }});
  } catch (const Interrupted& interrupted) {
    std::cout << "interrupted " << interrupted.reason << '\n';
  }
}

void carry_an_exception_between_threads(const burnish::Model& model) {
  std::exception_ptr thrown;
  std::thread([&] {
    try {
      model.run({});
    } catch (...) {
      thrown = std::current_exception();
    }
  }).join();
  try {
    std::rethrow_exception(thrown);
  } catch (const burnish::InputError&) {
    std::cout << "rethrown on another thread\n";
  }
}

void fine_tune(burnish::Model& model, const burnish::Dataset& data) {
  std::wostringstream wide;
  std::string notes;
  const auto on_step = [&](const burnish::StepReport& step) {
    wide.str(L"");
    wide << step.step;
    return true;
  };
  const auto on_note = [&](const std::string& note) { notes += note; };
  model.train(data, {.learning_rate = 0.05, .epochs = 30, .on_note = on_note, .on_step = on_step});
  std::cout << "steps: " << std::stoi(wide.str()) << "\nnotes: " << notes << '\n';
  model.save("tuned.onnx");
}

}  // namespace

int main() try {
  std::locale::global(std::locale("C.UTF-8"));
  burnish::Model model = burnish::Model::load("model.onnx");
  const burnish::Dataset data = burnish::Dataset::load("data.npz");
  catch_the_librarys_exception();
  throw_through_the_library(model, data);
  carry_an_exception_between_threads(model);
  fine_tune(model, data);
  std::cout << "uncaught: " << std::uncaught_exceptions() << ", a half: " << 0.5 << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
