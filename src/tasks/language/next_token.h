#pragma once

#include "ops/losses.h"
#include "tasks/job.h"
#include "tasks/losses/meaning.h"

namespace burnish::tasks {

/// In a recipe: "chat" if the model last learnt from messages, and "raw" if from prompts as plain text.
constexpr const char* kPromptsSetting = "prompts";

/// What a column of labels beside token ids holds.
enum class Labels : uint8_t { None, Tokens, NextTokens, Other };
Labels labels_beside_tokens(const data::Column* labels, const data::Column* ids);

/// Each token predicts the next.
class NextToken : public Task {
 public:
  NextToken(Job& job, std::string_view loss);

  feed::Loader load(const data::Table& table, Purpose purpose, feed::Request request,
                    feed::InputRecipe& recipe) const override;
  std::vector<LossTerm> loss(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override;
  NamedValues summarize(const NamedValues& outputs, const NamedValues& targets, Purpose purpose) const override;
  void tally(const Outcome& outcome, Tally& tally) const override;
  void score(const Tally& tally, Score& score) const override;
  std::vector<Answer::Fields> decode(const Outcome& outcome) const override;

 protected:
  /// Each position's cross-entropy.
  ir::Losses token_losses(const ir::Value& output, const ir::Value& labels, double smoothing) const;

  /// The label smoothing, which scores leave out.
  double smoothing_for(Purpose purpose) const { return purpose == Purpose::Train ? smoothing_ : 0; }

 private:
  feed::Loader load_prompts(const data::Table& table, feed::Request request, feed::InputRecipe& recipe) const;

  std::string logits_;
  Meaning meaning_;
  int64_t words_;
  double smoothing_;
  int64_t max_tokens_;
  bool prompts_are_raw_;
  bool takes_pairs_;
};

}  // namespace burnish::tasks
