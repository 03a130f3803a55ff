#include "tasks/embed/pooling.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "graph/builder.h"
#include "tasks/losses/criteria.h"

namespace burnish::tasks {
namespace {

struct PoolingMode {
  std::string_view name, older_switch;
};

constexpr auto kPoolingModes = std::to_array<PoolingMode>({
    {"mean", "pooling_mode_mean_tokens"},
    {"cls", "pooling_mode_cls_token"},
    {"max", "pooling_mode_max_tokens"},
    {"lasttoken", "pooling_mode_lasttoken"},
    {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    {"weightedmean", "pooling_mode_weightedmean_tokens"},
});

std::string mode_in(const data::Setting& config) {
  if (config["pooling_mode"]) return config["pooling_mode"].text();
  std::string mode;
  for (const auto& [name, older_switch] : kPoolingModes) {
    const data::Setting setting = config[std::string(older_switch)];
    if (!setting.flag_or(false)) continue;
    if (!mode.empty())
      setting.refuse("joins two kinds of pooling, which is not supported; export the model with its pooling");
    mode = name;
  }
  return mode.empty() ? "mean" : mode;
}

Pooling pooling_in_files(const std::string& model_path, bool graph_pools) {
  Pooling pooling;
  std::string folder = "1_Pooling";
  for (const data::Setting& module : data::settings_beside(model_path, "modules.json").list()) {
    const std::string type = module["type"].text();
    if (type.ends_with("Pooling")) folder = module["path"].text();
    if (type.ends_with("Normalize")) pooling.normalizes = true;
    if (!graph_pools && !type.ends_with("Pooling") && !type.ends_with("Normalize") && !type.ends_with("Transformer"))
      module["type"].refuse(fmt::format(
          "is {}, which is not supported; export the whole model, with its output sentence_embedding", type));
  }
  if (const data::Setting config =
          graph_pools ? data::Setting() : data::settings_beside(model_path, folder + "/config.json"))
    pooling.mode = mode_in(config);
  return pooling;
}

}  // namespace

Pooling Pooling::of(Job& job) {
  const std::string recorded = job.recorded_setting("embed", "pooling");
  Pooling pooling = recorded.empty() ? pooling_in_files(job.model_path(), job.output().rank() == 2)
                                     : Pooling{recorded, job.recorded_setting("embed", "normalize") == "true"};
  if (std::ranges::count(kPoolingModes, pooling.mode, &PoolingMode::name) == 0)
    reject("{}: its pooling, '{}', is not supported; export the model with its pooling", job.network.file().name(),
           pooling.mode);
  job.recipe.settings["pooling"] = pooling.mode;
  job.recipe.settings["normalize"] = pooling.normalizes ? "true" : "false";
  return pooling;
}

// Each mode but the maximum is a weighted sum, whichever side the padding is on.
ir::Value Pooling::apply(const ir::Value& output, const ir::Value& real) const {
  ir::Value x = at_least_float32(output);
  if (x.rank() == 2) return x;
  const ir::Value mask = ir::expand_dims(ir::convert(real, x.dtype()), 2);
  if (mode == "max") return ir::reduce(ir::Fn::Max, ir::select(ir::greater(mask, 0), x, -1e9), {1});
  const ir::Value count = ir::maximum(ir::sum(mask, {1}, true), 1);
  const ir::Value place = ir::cumulative_sum(mask, 1) * mask;
  ir::Value weights = mask / (mode == "mean" ? count : ir::sqrt(count));
  if (mode == "cls" || mode == "lasttoken")
    weights = ir::convert(mode == "cls" ? ir::equal(place, 1) : ir::equal(place, count), x.dtype());
  if (mode == "weightedmean") weights = place / (count * (count + 1) / 2);
  return ir::sum(x * weights, {1});
}

ir::Value unit_rows(const ir::Value& rows) {
  constexpr double kTiny = 1e-24;
  return rows / ir::sqrt(ir::maximum(ir::sum(rows * rows, {rows.rank() - 1}, true), kTiny));
}

}  // namespace burnish::tasks
