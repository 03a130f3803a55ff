#include <cmath>

#include "api/c/boundary.h"
#include "api/c/handles.h"

using namespace burnish;
using c::given;

namespace {

template <class Source>
Model load(const Source& source, const char* const* list) {
  c::rows::Loading loading;
  c::set_options(c::rows::for_loading(loading), list);
  Model model = Model::load(source, loading.execution);
  if (!loading.adapter.empty()) model.load_adapter(loading.adapter);
  return model;
}

burnish_arrays descriptions_of(const std::vector<ModelInfo::Port>& ports) {
  burnish_arrays arrays;
  for (const ModelInfo::Port& port : ports) arrays.entries.push_back({port.name, port.dtype, port.shape});
  return arrays;
}

// While a new last layer trains, the outputs need not be those that the file declares.
burnish_arrays in_order(const Model& model, const TensorMap& outputs) {
  using Entry = burnish_arrays::Entry;
  burnish_arrays arrays = burnish_arrays::of(outputs);
  const std::vector<ModelInfo::Port>& ports = model.info().outputs;
  std::ranges::stable_sort(arrays.entries, {}, [&](const Entry& entry) {
    return std::ranges::find(ports, entry.name, &ModelInfo::Port::name);
  });
  return arrays;
}

Score score_of(const burnish_model* model, const burnish_data* data, const char* const* list) {
  DataOptions feeding;
  c::set_options(c::rows::for_evaluating(feeding), list);
  return given(model, "model")->model.evaluate(given(data, "data")->dataset, feeding);
}

}  // namespace

int burnish_model_load(const char* path, const char* const* options, burnish_model** model) {
  return c::made(model, "model", [&] { return burnish_model{load(std::string(given(path, "path")), options), path}; });
}

int burnish_model_load_bytes(const void* bytes, size_t size, const char* const* options, burnish_model** model) {
  return c::made(model, "model", [&] {
    return burnish_model{load(std::span(static_cast<const std::byte*>(given(bytes, "bytes")), size), options)};
  });
}

int burnish_model_inputs(const burnish_model* model, burnish_arrays** inputs) {
  return c::made(inputs, "inputs", [&] { return descriptions_of(given(model, "model")->model.info().inputs); });
}

int burnish_model_outputs(const burnish_model* model, burnish_arrays** outputs) {
  return c::made(outputs, "outputs", [&] { return descriptions_of(given(model, "model")->model.info().outputs); });
}

int burnish_model_class_name(const burnish_model* model, size_t index, const char** name) {
  return c::guarded([&] {
    const std::vector<std::string>& classes = given(model, "model")->model.info().classes;
    *given(name, "name") = index < classes.size() ? classes[index].c_str() : nullptr;
  });
}

int burnish_model_run(const burnish_model* model, const burnish_arrays* inputs, burnish_arrays** outputs) {
  return c::made(outputs, "outputs", [&] {
    const Model& runner = given(model, "model")->model;
    return in_order(runner, runner.run(given(inputs, "inputs")->tensors()));
  });
}

int burnish_model_predict(const burnish_model* model, const burnish_data* data, const char* const* options,
                          burnish_arrays** outputs) {
  return c::made(outputs, "outputs", [&] {
    DataOptions feeding;
    c::set_options(c::rows::for_running(feeding), options);
    const Model& runner = given(model, "model")->model;
    return in_order(runner, runner.predict(given(data, "data")->dataset, feeding));
  });
}

int burnish_model_answers(const burnish_model* model, const burnish_data* data, const char* const* options,
                          char** lines) {
  return c::guarded([&] {
    *given(lines, "lines") = nullptr;
    DataOptions feeding;
    c::set_options(c::rows::for_predicting(feeding), options);
    std::string text;
    given(model, "model")->model.answers(given(data, "data")->dataset, feeding, [&](const Answer& answer) {
      text += answer.json() + '\n';
    });
    *lines = c::text_for_caller(text);
  });
}

int burnish_model_score(const burnish_model* model, const burnish_data* data, const char* const* options,
                        burnish_arrays** score) {
  return c::made(score, "score", [&] {
    const Score found = score_of(model, data, options);
    std::map<std::string, double> numbers = found.metrics;
    numbers.insert({{"loss", found.loss}, {"samples", found.samples}});
    TensorMap scalars;
    for (const auto& [name, number] : numbers) scalars.emplace(name, Tensor::copy(&number, {}, DType::Float64));
    return burnish_arrays::of(scalars);
  });
}

int burnish_model_evaluate(const burnish_model* model, const burnish_data* data, const char* const* options,
                           double* loss, double* accuracy) {
  return c::guarded([&] {
    given(loss, "loss");
    given(accuracy, "accuracy");
    const Score score = score_of(model, data, options);
    *loss = score.loss;
    *accuracy = score.accuracy.value_or(NAN);
  });
}

int burnish_model_weights(const burnish_model* model, burnish_arrays** weights) {
  return c::made(weights, "weights", [&] { return burnish_arrays::of(given(model, "model")->model.weights()); });
}

int burnish_model_set_weights(burnish_model* model, const burnish_arrays* weights) {
  return c::guarded([&] { given(model, "model")->model.set_weights(given(weights, "weights")->tensors()); });
}

int burnish_model_save(const burnish_model* model, const char* path) {
  return c::guarded([&] { given(model, "model")->model.save(given(path, "path")); });
}

int burnish_model_save_adapter(const burnish_model* model, const char* path) {
  return c::guarded([&] { given(model, "model")->model.save_adapter(given(path, "path")); });
}

void burnish_model_free(burnish_model* model) { delete model; }
