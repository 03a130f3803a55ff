#include "tasks/language/preferences.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "data/text.h"
#include "graph/builder.h"
#include "model/adapt/adapter_file.h"
#include "tasks/language/next_token.h"

namespace burnish::tasks {
namespace {

// A step cuts its batch along the first axis, so a sample's two sequences go on an axis of their own.
void pair_rows(feed::Batch& batch, const std::optional<feed::Augmentation>&) {
  const int64_t samples = std::ssize(batch.samples);
  for (Arrays* arrays : {&batch.inputs, &batch.targets}) {
    for (Array& array : *arrays) {
      Shape shape = array.shape();
      if (shape.size() < 2 || shape[0] != 2 * samples) continue;
      shape[0] = 2;
      shape.insert(shape.begin(), samples);
      array = array.reshaped(shape);
    }
  }
}

ir::Value unpaired(const ir::Value& x, int64_t samples) {
  if (x.rank() < 3 || x.dim(0) != samples || x.dim(1) != 2) return x;
  Shape shape(x.shape().begin() + 1, x.shape().end());
  shape[0] *= samples;
  return ir::reshape(x, shape);
}

class Preferences final : public NextToken {
 public:
  explicit Preferences(Job& job) : NextToken(job, "dpo"), undoes_adapter_(job.purpose == Purpose::Score) {
    constexpr double kUsualBeta = 0.1;
    const importer::ModelFile& file = job.network.file();
    ids_input_ = feed::token_port(file) - file.inputs().data();
    if (job.network.fixed_batch() > 0)
      reject("{}: its batch is fixed, so it cannot take two answers together; export it with a free batch axis",
             file.name());
    const auto recorded = data::parse_number(job.recorded_setting("language", "dpo_beta"));
    beta_ = job.options.dpo_beta.value_or(recorded.value_or(kUsualBeta));
    if (!(beta_ > 0 && std::isfinite(beta_))) reject("the beta of DPO must be above 0, not {}", beta_);
    job.recipe.settings["dpo_beta"] = fmt::to_string(beta_);
  }

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override {
    feed::Loader loader = NextToken::load(table, purpose, request, recipe);
    if (purpose == Purpose::Predict) return loader;
    loader.collators.emplace_back(pair_rows);
    const auto base = undoes_adapter_ ? model::without_adapter(request.session->structure()) : std::nullopt;
    note(request.notes,
         fmt::format("the loss is DPO's with a beta of {}, against {}", beta_,
                     base              ? "the model without its adapter"
                     : undoes_adapter_ ? "the model itself, which makes it ln 2; score its base with --adapter for more"
                                       : "the model as it is now, which scores each answer once before training"));
    const Array reference = reference_for(base ? model::Session(*base) : *request.session, loader, !base);
    loader.add_target("reference", [reference](feed::Batch& batch) {
      Array margins = batch.scratch.take({DType::Float32, {std::ssize(batch.samples)}});
      std::ranges::transform(batch.samples, margins.data<float>(),
                             [&](int64_t sample) { return reference.data<float>()[sample]; });
      return margins;
    });
    return loader;
  }

  // The few tokens that a model is first examined with are not in pairs.
  NamedValues forward(model::Trace& model, const ir::Values& inputs) const override {
    if (inputs[ids_input_].rank() == 2) return Task::forward(model, inputs);
    const int64_t samples = inputs[ids_input_].dim(0);
    ir::Values rows;
    for (const ir::Value& input : inputs) rows.push_back(unpaired(input, samples));
    const ir::Value output = Task::forward(model, rows).at("output");
    return {{"output", ir::reshape(output, {samples, 2, output.dim(1), output.dim(2)})}};
  }

  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override {
    const ir::Value margins = reward_margins(surprisals(outputs, targets.at("labels")), targets);
    ir::Value each = ir::map(ir::Fn::Softplus, {-margins});
    if (const double share = smoothing_for(purpose); share > 0) each = each + margins * share;
    return {{"dpo", ir::sum(each), ir::scalar(static_cast<double>(each.size()), each.dtype())}};
  }

  NamedValues summarize(const NamedValues& outputs, const NamedValues& targets, Purpose) const override {
    const ir::Value both = surprisals(outputs, targets.at("labels"));
    return {{"surprisals", both}, {"margins", reward_margins(both, targets)}};
  }

  void tally(const Outcome& outcome, Tally& tally) const override {
    constexpr double kTie = 1e-3;  // padding moves a margin by rounding
    tally.sums.resize(kSums);
    const Array& labels = outcome.batch.targets[0];
    const int64_t length = labels.shape()[2];
    for (int64_t sample = 0; sample < labels.shape()[0]; ++sample) {
      const int64_t* chosen = labels.data<int64_t>() + 2 * sample * length;
      const double margin = outcome.results.at("margins").get<double>(sample);
      tally.sums[kTokens] += static_cast<double>(length - std::count(chosen, chosen + length, feed::kIgnoredLabel));
      tally.sums[kSurprisal] += outcome.results.at("surprisals").get<double>(2 * sample);
      tally.sums[kMargin] += margin;
      tally.sums[kWins] += std::abs(margin) < kTie * beta_ ? 0.5 : margin > 0 ? 1 : 0;
    }
  }

  void score(const Tally& tally, Score& score) const override {
    const auto samples = static_cast<double>(score.samples);
    score.metrics = {{"reward_accuracy", tally.sums[kWins] / samples},
                     {"reward_margin", tally.sums[kMargin] / samples},
                     {"perplexity", std::exp(tally.sums[kSurprisal] / tally.sums[kTokens])}};
    score.main_metric = "reward_accuracy";
  }

 private:
  enum Sum : uint8_t { kTokens, kSurprisal, kMargin, kWins, kSums };

  // [samples, 2]: minus the log-probability of the chosen answer, and of the rejected one.
  ir::Value surprisals(const NamedValues& outputs, const ir::Value& labels) const {
    return ir::sum(token_losses(outputs.at("output"), labels, 0).each, {2});
  }

  static ir::Value log_odds(const ir::Value& both) {
    return ir::squeeze(ir::slice(both, 1, 1, 1) - ir::slice(both, 1, 0, 1), 1);
  }

  ir::Value reward_margins(const ir::Value& both, const NamedValues& targets) const {
    return (log_odds(both) - ir::convert(targets.at("reference"), both.dtype())) * beta_;
  }

  // The reference never changes, so one number for each sample stands in for a second model. Once training has begun,
  // it is the model with LoRA's factors at zero.
  Array reference_for(const model::Session& session, const feed::Loader& loader, bool zeroes_lora) const {
    constexpr int64_t kTokensAtOnce = 512;  // whose logits are held together
    const model::Network& network = session.structure();
    std::vector<size_t> factors;
    for (size_t i = 0; zeroes_lora && i < network.parameters.size(); ++i) {
      if (network.is_new(network.parameters[i].info.name)) factors.push_back(i);
    }
    if (!std::ranges::includes(factors, session.operands()))
      reject("{}: DPO needs the weights that training began with; give all the pairs as one data set, or use LoRA",
             loader.table.source);
    const model::Body body = [this, factors](model::Trace& model, const ir::Values& arrays) {
      ir::Values zeros;
      for (const size_t i : factors) zeros.push_back(ir::zeros(model.network().parameters[i].info.type));
      model::Trace frozen(model.network(), model.reader(), factors, zeros);
      frozen.tracing.is_inference = true;
      return ir::Values{log_odds(surprisals(forward(frozen, ir::part(arrays, 0, arrays.size() - 1)), arrays.back()))};
    };
    const auto program = session.cached<model::Session::Program>(fmt::format("reference of {}", fmt::ptr(this)),
                                                                 [&] { return session.compile(body); });
    const Array reference = Array::uninitialized({DType::Float32, {loader.size()}});
    std::vector<int64_t> order = all_axes(loader.size());
    const auto length_of = [&](int64_t sample) { return loader.length_of ? loader.length_of(sample) : kTokensAtOnce; };
    std::ranges::stable_sort(order, std::greater(), length_of);
    feed::Batch batch;
    Arrays results;
    for (feed::Samples rest = order; !rest.empty(); rest = rest.subspan(batch.samples.size())) {
      const int64_t count = std::clamp<int64_t>(kTokensAtOnce / (2 * length_of(rest[0])), 1, std::ssize(rest));
      loader.collate(rest.first(count), {}, batch);
      Arrays arrays = batch.inputs;
      arrays.push_back(batch.targets[0]);
      session.run(*program, arrays, results);
      for (int64_t i = 0; i < count; ++i) reference.set(rest[i], results[0].get<double>(i));
    }
    return reference;
  }

  bool undoes_adapter_;
  size_t ids_input_ = 0;
  double beta_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_preferences(Job& job) { return std::make_unique<Preferences>(job); }

}  // namespace burnish::tasks
