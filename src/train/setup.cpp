#include "train/setup.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/settings.h"
#include "model/adapt/adapter_file.h"
#include "model/adapt/head.h"
#include "model/adapt/lora.h"
#include "model/weight_choice.h"
#include "tasks/scaling.h"
#include "train/default_rates.h"
#include "train/memory_budget.h"
#include "train/settings.h"

namespace burnish::train {
namespace {

using importer::WeightInfo;

constexpr const char* kTiedSetting = "tied_embeddings";

bool has_operator(const model::Network& network, std::string_view name) {
  return std::ranges::count(network.file().operators(), name, &importer::OperatorCount::name) > 0;
}

// Transformers ties them unless its config says otherwise, and leaves the key out where it has its default.
bool files_say_to_tie(const model::Network& network) {
  const auto recipe = tasks::recorded_recipe(network);
  if (recipe && recipe->settings.contains(kTiedSetting)) return true;
  const data::Setting config = data::settings_beside(network.path, "config.json");
  return config["tie_word_embeddings"].flag_or(static_cast<bool>(config["model_type"]));
}

void tie_embeddings(model::Network& network, const TrainOptions& options, bool may_tie) {
  auto found = model::find_embedding_copy(network);
  if (options.tie && !found) {
    reject("{}: no weight is a copy of an embedding table, so there is nothing to tie; leave that option out",
           network.file().name());
  }
  const bool ties = found && (options.tie || (may_tie && files_say_to_tie(network)));
  for (; found; found = ties ? model::find_embedding_copy(network) : std::nullopt) {
    note(options.on_note, fmt::format("{} is a copy of the embedding {}; {}", listed_names(network, {found->copy}),
                                      listed_names(network, {found->table}),
                                      ties ? "they train as one" : "they train apart, unless --tie is given"));
    if (ties) network.tie(found->copy, found->table, found->order);
  }
}

// With no mask, a model ignores padding only for as long as its row is zero. With one, that row gets no gradient
// anyway.
void fix_padding_row(model::Network& network, std::optional<int64_t> padding_id) {
  if (!padding_id || feed::has_attention_mask(network.file())) return;
  for (model::Parameter& parameter : network.parameters) {
    const Array& table = parameter.value;
    if (!parameter.info.is_table || table.rank() != 2 || *padding_id >= table.shape()[0]) continue;
    if (std::ranges::all_of(table.rows(*padding_id, 1).to_vector<double>(), [](double value) { return value == 0; }))
      parameter.padding_row = padding_id;
  }
}

double lora_scale(const TrainOptions& options) {
  const auto rank = static_cast<double>(options.lora);
  const double alpha = options.lora_alpha.value_or(rank);
  if (options.lora_alpha && !(alpha > 0 && std::isfinite(alpha))) reject("LoRA's alpha must be above 0, not {}", alpha);
  return alpha / (options.rslora ? std::sqrt(rank) : rank);
}

// Traces the loss once, to learn its terms and which weights it has a gradient for.
void examine_loss(Setup& setup, const TrainOptions& options) {
  const feed::Loader& loader = setup.loader;
  const int64_t count =
      std::min(loader.size(), loader.most_samples > 0 ? loader.most_samples : std::min<int64_t>(options.batch_size, 3));
  feed::Batch batch;
  loader.collate(loader.batches_of(all_axes(count), count)[0], {}, batch);
  Arrays arrays = batch.inputs;
  arrays.insert(arrays.end(), batch.targets.begin(), batch.targets.end());
  const auto body = [&](model::Trace& model, const ir::Values& all) {
    const tasks::NamedValues outputs =
        setup.pipeline.forward(model, ir::part(all, 0, loader.input_count), data::Purpose::Train);
    setup.terms = setup.pipeline.task().loss(
        outputs, tasks::named(loader.target_names, ir::part(all, loader.input_count, all.size())),
        data::Purpose::Train);
    ir::Values sums;
    for (const tasks::LossTerm& term : setup.terms) {
      sums.push_back(term.sum);
      setup.shares_divisor = setup.shares_divisor && term.count == setup.terms[0].count &&
                             term.least_divisor == setup.terms[0].least_divisor;
    }
    for (tasks::LossTerm& term : setup.terms) term.sum = term.count = {};
    return sums;
  };
  std::vector<size_t> cut_off =
      model::operands_without_gradient(model::sketch(setup.network, body, arrays, setup.trainable));
  for (size_t& position : cut_off) position = setup.trainable[position];
  if (cut_off.empty()) return;

  const std::string names = listed_names(setup.network, cut_off);
  const std::string& tensor = setup.pipeline.recipe().outputs[0];
  if (cut_off.size() == setup.trainable.size()) {
    reject(
        "{}: the loss of '{}' depends on no weight that is to train ({}); choose other weights, or take the loss at "
        "another tensor",
        setup.network.file().name(), tensor, names);
  }
  // Where the graph has branches, another batch may take one that does reach the weight.
  const bool may_be_reached = has_operator(setup.network, "If") || has_operator(setup.network, "Loop");
  note(options.on_note, fmt::format("no gradient of the loss of '{}' reaches {}{}", tensor, names,
                                    may_be_reached ? " in the first batch" : ", which will not change"));
  if (!may_be_reached)
    std::erase_if(setup.trainable, [&](size_t position) { return std::ranges::binary_search(cut_off, position); });
}

void add_new_weights(const model::Network& network, const std::vector<std::string>& names,
                     std::vector<size_t>& trainable) {
  if (!names.empty() && network.lora)
    reject("{}: an adapter cannot hold the layers that new classes need here; leave LoRA out", network.file().name());
  for (const std::string& name : names) {
    const size_t position = *network.position_of(name);
    const auto place = std::ranges::lower_bound(trainable, position);
    if (place == trainable.end() || *place != position) trainable.insert(place, position);
  }
}

void set_rates(Setup& setup, const TrainOptions& options, const tasks::TrainingDefaults& defaults) {
  const model::Network& network = setup.network;
  const bool follows_task = !options.learning_rate && setup.optimizer.kind != Optimizer::Kind::Sgd && !network.lora;
  const std::optional<double> given = follows_task ? defaults.learning_rate : options.learning_rate;
  const Rates rates =
      given ? Rates{*given, *given} : default_rates(network, setup.trainable, setup.optimizer, options.on_note);
  setup.learning_rate = rates.usual;
  setup.tries_rate = !given && !is_large(network);
  for (const size_t position : setup.trainable) {
    const WeightInfo& weight = network.parameters[position].info;
    const bool is_in_head = network.head && (weight.name == network.head->weight || weight.name == network.head->bias);
    setup.rules.push_back(
        {.decays = !weight.is_bias_or_norm,
         .rate_factor = is_in_head && rates.of_new_head != rates.usual ? rates.of_new_head / rates.usual : 1,
         .is_statistic = weight.is_running_statistic});
    if (follows_task && defaults.rate_factors.contains(weight.name))
      setup.rules.back().rate_factor = defaults.rate_factors.at(weight.name);
  }
}

}  // namespace

// Statistics are each batch's by the user's choice, and a dynamic quantiser's scale relates samples only by rounding.
bool Setup::couples_samples() const {
  const bool model_mixes = pipeline.keeps_samples_apart() == false && loader.most_samples == 0 &&
                           !has_operator(network, "DynamicQuantizeLinear");
  return pipeline.task().couples_samples() || (model_mixes && std::ranges::none_of(rules, &WeightRule::is_statistic));
}

void part_merged_constants(model::Network& network, const TrainOptions& options) {
  network.file().require_supported();
  const bool takes_steps = options.steps != 0 && options.epochs != 0;
  if (takes_steps && (options.lora == 0 || options.batch_norm == "update"))
    model::split_merged_constants(network, options.on_note);
}

std::vector<size_t> choose_trainable(model::Network& network, const TrainOptions& options,
                                     const EarlierChoices& earlier) {
  const model::WeightPatterns patterns(network, options.train_only, options.freeze, options.lora == 0);
  if (options.lora != 0) {
    model::add_lora(network, options.lora, options.seed, std::bind_front(&model::WeightPatterns::allow, &patterns),
                    options.on_note, lora_scale(options));
  } else {
    tie_embeddings(network, options, earlier.may_tie);
  }
  std::vector<size_t> trainable;
  size_t statistics = 0;
  bool has_statistics = false;
  for (size_t i = 0; i < network.parameters.size(); ++i) {
    const WeightInfo& weight = network.parameters[i].info;
    const bool can_learn = weight.trains || (earlier.trained.contains(weight.name) && is_float(weight.type.dtype) &&
                                             !weight.is_running_statistic);
    const bool learns = network.is_new(weight.name) || (options.lora == 0 && can_learn && patterns.allow(weight));
    const bool follows_data = options.batch_norm == "update" && weight.is_running_statistic && !patterns.freeze(weight);
    if (learns || follows_data) trainable.push_back(i);
    statistics += follows_data ? 1 : 0;
    has_statistics = has_statistics || weight.is_running_statistic;
  }
  if (trainable.size() == statistics) {
    reject(
        "{}: {}; `burnish inspect` says which weights can train, and why", network.file().name(),
        options.freeze.empty() ? "it has no weight to train" : "every weight is frozen, which leaves nothing to train");
  }
  if (options.batch_norm == "update") {
    note(options.on_note, statistics > 0
                              ? "batch norms use each batch's statistics, and update their running ones"
                              : "there are no batch-norm statistics to update: the exporter may have folded them away");
  } else if (has_statistics) {
    note(options.on_note, "batch-norm statistics stay frozen, unless --batch-norm update is given");
  }
  return trainable;
}

Setup set_up(model::Network network, const data::Table& table, const TrainOptions& options,
             const tasks::OwnLoss& loss_function, const EarlierChoices& earlier) {
  optimizer_from(options);  // rejects bad settings before the data is read
  network.own_weights();
  part_merged_constants(network, options);
  auto [pipeline, loader] =
      tasks::Pipeline::fit(network, table, task_options(options, loss_function), data::Purpose::Train);
  // An adapter could not hold the nodes, and weights that are to stay as they are could not make up for them.
  if (options.scale_tables && earlier.may_scale && options.lora == 0 && options.freeze.empty() &&
      options.train_only.empty()) {
    // Plain gradient descent would take a step that grows with the square of the target's scale.
    tasks::scale_table(network, pipeline, loader, options.optimizer != "sgd", options.on_note);
  }
  const size_t untied = network.parameters.size();
  std::vector<size_t> trainable = choose_trainable(network, options, earlier);
  const tasks::TrainingDefaults defaults = pipeline.task().training_defaults();
  const TrainOptions settled = with_defaults(options, defaults, true);
  add_new_weights(network, defaults.new_weights, trainable);

  tasks::Recipe recipe = pipeline.recipe();
  if (network.parameters.size() < untied) recipe.settings[kTiedSetting] = "true";
  network.metadata[model::kRecipeKey] = to_json(recipe);
  if (recipe.inputs.text && recipe.inputs.text->tokenizer)
    network.tokenizer_path = recipe.inputs.text->tokenizer->path();
  fix_padding_row(network, recipe.inputs.padding_id);

  Setup setup{.network = std::move(network),
              .pipeline = std::move(pipeline),
              .loader = std::move(loader),
              .trainable = std::move(trainable),
              .optimizer = optimizer_from(settled),
              .seed = options.seed};
  examine_loss(setup, settled);
  set_rates(setup, settled, defaults);
  setup.memory = budget_for(setup, settled);
  return setup;
}

}  // namespace burnish::train
