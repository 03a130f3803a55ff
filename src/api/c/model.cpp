#include <cmath>

#include "api/c/boundary.h"
#include "api/c/handles.h"
#include "api/c/option_list.h"
#include "options/table.h"

using namespace burnish;
using c::given;

namespace {

template <class Source>
Model load(const Source& source, const char* const* list) {
  options::Loading loading;
  c::set_options(options::for_loading(loading), list);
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
  burnish_arrays arrays;
  for (const auto& [name, tensor] : outputs) arrays.entries.push_back(Entry::of(name, tensor));
  const std::vector<ModelInfo::Port>& ports = model.info().outputs;
  std::ranges::stable_sort(arrays.entries, {}, [&](const Entry& entry) {
    return std::ranges::find(ports, entry.name, &ModelInfo::Port::name);
  });
  return arrays;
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
    c::set_options(options::for_predicting(feeding), options);
    const Model& runner = given(model, "model")->model;
    return in_order(runner, runner.predict(given(data, "data")->dataset, feeding));
  });
}

int burnish_model_evaluate(const burnish_model* model, const burnish_data* data, const char* const* options,
                           double* loss, double* accuracy) {
  return c::guarded([&] {
    given(loss, "loss");
    given(accuracy, "accuracy");
    DataOptions feeding;
    c::set_options(options::for_evaluating(feeding, loss_names()), options);
    const Score score = given(model, "model")->model.evaluate(given(data, "data")->dataset, feeding);
    *loss = score.loss;
    *accuracy = score.accuracy.value_or(NAN);
  });
}

int burnish_model_save(const burnish_model* model, const char* path) {
  return c::guarded([&] { given(model, "model")->model.save(given(path, "path")); });
}

int burnish_model_save_adapter(const burnish_model* model, const char* path) {
  return c::guarded([&] { given(model, "model")->model.save_adapter(given(path, "path")); });
}

void burnish_model_free(burnish_model* model) { delete model; }
