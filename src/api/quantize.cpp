#include "burnish/quantize.h"

#include "api/access.h"
#include "api/model_state.h"
#include "run/quantize/quantize.h"

namespace burnish {
namespace {

Quantized quantized_on(const Model& model, const data::Table* data, const QuantizeOptions& options) {
  using detail::Access;
  model::Network network = Access::state(model).handle.plain().structure();
  QuantizeResult result = run::quantize(network, data, options);
  return {Access::model(std::make_unique<Access::ModelState>(model::Session(std::move(network)))), std::move(result)};
}

}  // namespace

Quantized quantize(const Model& model, const QuantizeOptions& options) { return quantized_on(model, nullptr, options); }

Quantized quantize(const Model& model, const Dataset& data, const QuantizeOptions& options) {
  return quantized_on(model, &api::table_of(data), options);
}

}  // namespace burnish
