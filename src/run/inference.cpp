#include "run/inference.h"

#include <fmt/ranges.h>

#include "core/errors.h"
#include "feed/synthetic.h"
#include "model/adapt/adapter_file.h"
#include "model/class_names.h"
#include "run/outputs.h"
#include "run/own_cells.h"
#include "run/picture_folder.h"
#include "run/report/report.h"
#include "train/settings.h"

namespace burnish::run {
namespace {

using data::Purpose;

tasks::TaskOptions in_batches(const DataOptions& options) {
  constexpr int64_t kUsualBatch = 32;
  tasks::TaskOptions batched = train::task_options(options);
  if (batched.batch_size == 0) batched.batch_size = kUsualBatch;
  return batched;
}

// All that a fitted predictor depends on, given the model. Whether a batch had two samples decides what was proved.
std::string predictor_key(const data::Table& table, const DataOptions& options) {
  const DatasetOptions& reading = table.options;
  std::string key = fmt::format(
      "predict {}",
      std::tie(options.task, options.target, options.loss, options.loss_at, options.batch_size, options.max_tokens,
               options.top, reading.model, reading.tokenizer, reading.text_columns, reading.max_length,
               reading.image_size, reading.resize, reading.mean, reading.std, reading.sample_rate, reading.language));
  key += fmt::format(" {}", options.min_score.value_or(-1));
  for (const data::Column& column : table.columns) {
    const auto* numbers = column.as<data::Dense>();
    const Shape row = numbers == nullptr || numbers->type.rank() == 0
                          ? Shape()
                          : Shape(numbers->type.shape.begin() + 1, numbers->type.shape.end());
    key += fmt::format(" {:?} {} {} {}", column.name, column.kind.index(), row,
                       column.as<data::Unreadable>() == nullptr && column.rows() > 1);
  }
  return key;
}

// A task may then take the size from the pictures themselves.
bool may_choose_image_size(const importer::ModelFile& file, const data::Table& table) {
  const auto has_free_sides = [](const importer::Port& port) {
    return !port.shape || (port.shape->size() == 4 && (*port.shape)[2] < 0);
  };
  return table.options.image_size.empty() && std::ranges::any_of(file.inputs(), has_free_sides) &&
         std::ranges::any_of(file.outputs(),
                             [](const importer::Port& port) { return !port.shape || port.shape->size() > 2; }) &&
         std::ranges::any_of(table.columns,
                             [](const data::Column& column) { return column.as<data::Dense>() == nullptr; });
}

}  // namespace

Score evaluate(const model::Session& session, const data::Table& data, const DataOptions& options) {
  tasks::TaskOptions task = in_batches(options);
  model::Network network = session.network();
  std::optional<Report> report;
  if (!options.report.empty()) {
    Paths read = files_of(network);
    std::ranges::copy(files_of(data), std::back_inserter(read));
    read.insert(read.end(), {options.loss_model, data.options.model});
    require_output(options.report, read, {".html", ".htm"});
    report.emplace(network.path.empty() ? "a model" : network.path, data.source, read);
    task.notes = [&](const std::string& text) {
      report->add_note(text);
      note(options.on_note, text);
    };
  }
  const auto [pipeline, loader] = tasks::Pipeline::fit(network, data.part_for(Purpose::Score), task, Purpose::Score);
  const std::vector<int64_t> samples = all_axes(loader.size());
  tasks::require_no_nan(network.file(), loader, samples);
  Score score = tasks::Evaluator(session, pipeline, loader, Purpose::Score)
                    .score(session, loader, samples, task.batch_size, distributed::alone(),
                           report ? &report->gallery() : nullptr);
  if (report) report->save(options.report, score, model::class_names(network));
  return score;
}

// A server asks again and again, so what was fitted and compiled is kept. Only a tuned file's task is sure not to
// depend on the values of a target in the data.
void predict(const model::Session& session, const data::Table& data, const DataOptions& options,
             const std::function<void(const Answer&)>& take) {
  const tasks::TaskOptions task = in_batches(options);
  const data::Table table = data.part_for(Purpose::Predict);
  std::optional<feed::Loader> loader;
  const std::function<tasks::Evaluator()> fit = [&] {
    model::Network network = session.network();
    auto [pipeline, loaded] = tasks::Pipeline::fit(network, table, task, Purpose::Predict);
    return tasks::Evaluator(session, std::move(pipeline), loader.emplace(std::move(loaded)), Purpose::Predict);
  };
  const bool can_be_kept = session.structure().metadata.contains(model::kRecipeKey) ||
                           (table.columns.size() <= session.structure().file().inputs().size() &&
                            !may_choose_image_size(session.structure().file(), table));
  const auto predictor = can_be_kept ? session.cached(predictor_key(table, options), fit)
                                     : std::make_shared<const tasks::Evaluator>(fit());
  if (!loader) loader = predictor->pipeline().load(session, table, Purpose::Predict, options.on_note);
  tasks::require_no_nan(session.structure().file(), *loader, all_axes(loader->size()));
  const TakeAnswer pass_on = beside_own_cells(predictor->pipeline(), *loader, take);
  if (options.pictures.empty()) return predictor->predict(session, *loader, task.batch_size, pass_on);
  const std::vector<std::string> subfolders = predictor->pipeline().task().picture_folders();
  if (subfolders.empty())
    reject("{}: a folder is for pictures, and the task {} has none; write a .jsonl or .csv file", options.pictures,
           predictor->pipeline().recipe().task);
  const PictureFolder folder(options.pictures, subfolders, *loader);
  predictor->predict(session, *loader, task.batch_size, pass_on, std::bind_front(&PictureFolder::write, &folder));
  note(options.on_note, fmt::format("the pictures are in {}", options.pictures));
}

// Only its rank and its number of features matter.
Type features_of(const model::Network& network) {
  const importer::Port* port = network.file().output_named(network.file().prediction());
  if (port != nullptr && port->shape && port->shape->size() > 1) {
    const Shape& shape = *port->shape;
    if (shape.back() > 0 && (shape.size() <= 3 || shape[1] > 0)) return {port->dtype, shape};
  }
  model::Network untouched = network;
  untouched.metadata.erase(model::kRecipeKey);
  const data::Table table =
      feed::synthetic_inputs(network.file(), std::max<int64_t>(network.fixed_batch(), 1), nullptr);
  return tasks::Job(untouched, table, {}, Purpose::Predict).output().type();
}

void load_adapter(model::Network& network, const std::string& path, const Notes& notes) {
  model::apply_adapter(network, path, [&] { return features_of(network); }, notes);
}

}  // namespace burnish::run
