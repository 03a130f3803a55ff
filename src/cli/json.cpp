#include "cli/json.h"

#include <nlohmann/json.hpp>

namespace burnish::cli {
namespace {

using Json = nlohmann::ordered_json;

// A model's names need not be valid UTF-8. ASCII keeps control characters from a terminal.
std::string line_of(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n"; }

Json ports_of(const std::vector<ModelInfo::Port>& ports) {
  Json list = Json::array();
  for (const ModelInfo::Port& port : ports) {
    list.push_back({{"name", port.name},
                    {"dtype", name_of(port.dtype)},
                    {"shape", port.shape ? Json(*port.shape) : Json()},
                    {"type", port.type}});
  }
  return list;
}

// Null if there is none, or if it is damaged or deeper than any that burnish writes.
Json recipe_of(const ModelInfo& info) {
  constexpr int kDeepest = 16;
  const Json recipe =
      Json::parse(info.recipe, [](int depth, Json::parse_event_t, Json&) { return depth < kDeepest; }, false);
  return recipe.is_object() ? recipe : Json();
}

Json kernels_of(const std::vector<KernelTime>& kernels, bool with_nodes) {
  Json list = Json::array();
  for (const KernelTime& kernel : kernels) {
    Json entry{{"kernel", kernel.kernel},
               {"implementation", kernel.implementation},
               {"calls", kernel.calls},
               {"seconds", kernel.seconds}};
    if (with_nodes) {
      entry["node"] = kernel.node;
      entry["shapes"] = kernel.shapes;
    }
    list.push_back(entry);
  }
  return list;
}

}  // namespace

Rows recipe_rows(const ModelInfo& info) {
  Rows rows;
  const Json recipe = recipe_of(info);
  for (const auto& [key, value] : recipe.items()) {
    if (key == "version" || key == "task") continue;
    if (!value.is_object()) rows.push_back({key, value.is_string() ? value.get<std::string>() : value.dump()});
    for (auto part = value.begin(); value.is_object() && part != value.end(); ++part) {
      if (part.key() != "version")
        rows.push_back({key + ": " + part.key(), part->is_string() ? part->get<std::string>() : part->dump()});
    }
  }
  return rows;
}

std::string to_json(const ModelInfo& info) {
  Json operators = Json::array();
  for (const ModelInfo::Operator& op : info.operators) {
    operators.push_back({{"name", op.name}, {"count", op.count}, {"supported", op.supported}});
  }
  Json weights = Json::array();
  for (const ModelInfo::Weight& weight : info.weights) {
    weights.push_back({{"name", weight.name},
                       {"dtype", name_of(weight.dtype)},
                       {"shape", weight.shape},
                       {"trains", weight.trains},
                       {"reason", weight.reason},
                       {"alias", weight.alias.empty() ? Json() : Json(weight.alias)}});
  }
  return line_of({{"opset", info.opset},
                  {"inputs", ports_of(info.inputs)},
                  {"outputs", ports_of(info.outputs)},
                  {"operators", operators},
                  {"weights", weights},
                  {"classes", info.classes},
                  {"task", info.task.empty() ? Json() : Json(info.task)},
                  {"recipe", recipe_of(info)}});
}

std::string to_json(const std::vector<VariableInfo>& variables) {
  Json list = Json::array();
  for (const VariableInfo& variable : variables) {
    list.push_back({{"name", variable.name}, {"dtype", name_of(variable.dtype)}, {"shape", variable.shape}});
  }
  return line_of(list);
}

std::string to_json(const Benchmark& benchmark, bool trains) {
  const Spread spread = spread_of(benchmark.step_seconds);
  return line_of({{"train", trains},
                  {"batch_size", benchmark.batch_size},
                  {"threads", benchmark.threads},
                  {"steps", benchmark.step_seconds.size()},
                  {"median_seconds", spread.median},
                  {"min_seconds", spread.least},
                  {"max_seconds", spread.most},
                  {"kernels", kernels_of(merged_over_nodes(benchmark.kernels), false)},
                  {"nodes", kernels_of(benchmark.kernels, true)}});
}

}  // namespace burnish::cli
