#include "api/c/boundary.h"
#include "api/c/handles.h"

using namespace burnish;
using c::given;

namespace {

DatasetOptions reading_for(const burnish_model* model, const char* const* list) {
  DatasetOptions reading{.model = given(model, "model")->path};
  c::set_options(c::rows::joined({c::rows::for_reading(reading), c::rows::for_augmenting(reading)}), list);
  return reading;
}

}  // namespace

int burnish_data_load(const burnish_model* model, const char* path, const char* const* options, burnish_data** data) {
  return c::made(data, "data",
                 [&] { return burnish_data{Dataset::load(given(path, "path"), reading_for(model, options))}; });
}

int burnish_data_from_arrays(const burnish_model* model, const burnish_arrays* arrays, const char* const* options,
                             burnish_data** data) {
  return c::made(data, "data", [&] {
    given(arrays, "arrays");
    return burnish_data{Dataset::of(arrays->tensors(), arrays->texts, reading_for(model, options))};
  });
}

void burnish_data_free(burnish_data* data) { delete data; }
