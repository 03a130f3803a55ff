#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "graph/builder.h"
#include "tasks/job.h"
#include "tasks/language/dialogues.h"
#include "tasks/language/next_token.h"
#include "tasks/language/preferences.h"

// Tells a language model, and what its data asks of it.
namespace burnish::tasks {
namespace {

// A score at each position for each row of a table that is looked up.
bool scores_vocabulary(Job& job) {
  if (feed::token_port(job.network.file()) == nullptr || job.output().rank() != 3) return false;
  const int64_t words = job.output().dim(2);
  const std::string& name = job.recipe.outputs[0];
  if (name.find("hidden") != std::string::npos || name.find("embed") != std::string::npos) return false;
  int64_t most_rows = 0;
  for (const model::Parameter& parameter : job.network.parameters) {
    if (parameter.info.is_table && parameter.info.type.rank() == 2 && parameter.info.type.shape[0] == words)
      return true;
    if (parameter.info.is_table) most_rows = std::max(most_rows, parameter.info.type.shape[0]);
  }
  const data::Setting vocabulary = job.config()["vocab_size"];
  return vocabulary.is_number() ? vocabulary.number() == static_cast<double>(words)
                                : most_rows == 0 && name == "logits";
}

Labels labels_of(const Job& job) {
  return labels_beside_tokens(job.target(), job.table.find(feed::token_port(job.network.file())->name));
}

std::string recognise_language(Job& job) {
  if (job.options.wants_new_head() || job.options.own_loss || !scores_vocabulary(job)) return {};
  const Labels labels = labels_of(job);
  if (labels == Labels::Tokens || labels == Labels::NextTokens)
    return "the model scores every token of its vocabulary, and the labels are the tokens";
  const bool has_own_target = !job.targets.columns.empty() && job.targets.are_named && job.purpose != Purpose::Predict;
  return labels == Labels::Other || has_own_target ? "" : "the model scores every token of its vocabulary";
}

// A model that sees later tokens would learn to copy them.
void require_causal(Job& job) {
  const importer::ModelFile& file = job.network.file();
  const auto is_cache = [&](const importer::Port& port) { return feed::role_of(port, file) == feed::TokenRole::Cache; };
  if ((job.recorded && job.recorded->task == "language") || std::ranges::any_of(file.inputs(), is_cache) ||
      data::names_language_model(job.config()))
    return;
  Arrays inputs = job.example(std::max<int64_t>(job.network.fixed_batch(), 1));
  const Array& ids = inputs[feed::token_port(file) - file.inputs().data()];
  if (ids.rank() != 2 || ids.shape()[1] < 2) return;
  const model::Session session(job.network);
  const auto program = session.compile([&](model::Trace& model, const ir::Values& given) {
    model.tracing.is_inference = true;
    return ir::Values{ir::slice(ir::slice(output_of(model, job.recipe.outputs, given), 0, 0, 1), 1, 0, 1)};
  });
  Arrays before, after;
  session.run(program, inputs, before);
  ids.set(1, int64_t{ids.get<int64_t>(1) == 0 ? 1 : 0});
  session.run(program, inputs, after);
  const bool is_quantised =
      std::ranges::count(file.operators(), "DynamicQuantizeLinear", &importer::OperatorCount::name) > 0;
  double change = 0, size = 0;
  for (int64_t i = 0; i < before[0].size(); ++i) {
    change += std::abs(before[0].get<double>(i) - after[0].get<double>(i));
    size += std::abs(before[0].get<double>(i));
  }
  if (change > (is_quantised ? 0.1 : 1e-4) * size) {
    reject(
        "{}: its scores for a token depend on later ones, as a masked language model's do, so it cannot learn to "
        "predict the next; give it labels, and --task classify",
        file.name());
  }
}

// A model that learnt from prompts as they are must be given them so, whatever template it has.
void record_form_of_prompts(Job& job, const DialogueColumns& columns) {
  std::string form = job.recorded_setting("language", kPromptsSetting);
  const bool names_two = job.table.options.text_columns.size() == 2;
  if (job.purpose == Purpose::Train && (columns.are_chats() || columns.answer != nullptr || names_two))
    form = columns.are_chats() ? "chat" : "raw";
  if (!form.empty()) job.recipe.settings[kPromptsSetting] = form;
}

std::unique_ptr<Task> make_language(Job& job) {
  const importer::ModelFile& file = job.network.file();
  if (job.options.wants_new_head() || job.options.own_loss)
    reject("a language model keeps its vocabulary and its loss; leave out --classes and --loss-model");
  if (feed::token_port(file) == nullptr)
    reject("{}: it takes no input_ids, so it has no next token to predict", file.name());
  const std::string& name = job.recipe.outputs[0];
  if (job.output().rank() != 3 || name.find("hidden") != std::string::npos) {
    reject("{}: its '{}' is {}, but a language model gives a score for each token of its vocabulary at each position",
           file.name(), name, job.output_shape());
  }
  if (labels_of(job) == Labels::None && job.options.target.empty() && !job.targets.columns.empty()) {
    if (job.targets.are_named)
      note(job.options.notes,
           fmt::format("{}: a language model needs no target, so it is left out", job.targets.columns[0]->place));
    job.targets = {};
  }
  require_causal(job);
  const DialogueColumns columns = DialogueColumns::of(job.table);
  record_form_of_prompts(job, columns);
  const bool has_preferences = columns.rejected != nullptr && job.purpose != Purpose::Predict;
  if (job.options.dpo_beta && !has_preferences)
    reject("{}: --dpo-beta is for data with 'chosen' and 'rejected'; leave it out", job.table.source);
  if (has_preferences) return make_preferences(job);
  return std::make_unique<NextToken>(job, "next-token");
}

}  // namespace

TaskKind language_task() { return {"language", recognise_language, make_language}; }

}  // namespace burnish::tasks
