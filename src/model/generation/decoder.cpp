#include "model/generation/decoder.h"

#include <algorithm>
#include <bit>

#include "core/errors.h"
#include "model/generation/steps.h"

namespace burnish::model {

class Decoder::State {
 public:
  State(Session session, DecoderGraph decoder_graph, const Context& context)
      : graph(std::move(decoder_graph)), session_(std::move(session)) {
    if (graph.fixed_length > 0) graph.most_length = graph.fixed_length;
    const importer::ModelFile& file = *session_.structure().graphs[graph.graph].file;
    const Arrays made = graph.inputs_for(1, 1);
    for (size_t i = 0; i < made.size(); ++i) {
      if (made[i]) continue;
      const importer::Port& port = file.inputs()[i];
      if (!context.contains(port.name))
        reject("{}: it takes '{}' besides tokens, so it cannot go on from text alone", file.name(), port.name);
      context_.push_back(context.at(port.name).converted(port.dtype));
    }
  }

  // `expected` is the length that the sequences are likely to reach.
  Array next_logits(const std::vector<TokenIds>& sequences, int64_t expected) {
    const int64_t length = sequences.empty() ? 0 : std::ssize(sequences[0]);
    const auto is_ragged = [&](const TokenIds& ids) { return std::ssize(ids) != length; };
    if (length == 0 || length > graph.most_length || std::ranges::any_of(sequences, is_ragged) ||
        (graph.fixed_rows > 0 && std::ssize(sequences) > graph.fixed_rows))
      fail("a decoder was given {} sequences that it cannot take, the first of {} tokens", sequences.size(), length);
    const int64_t rows = graph.fixed_rows > 0 ? graph.fixed_rows : std::ssize(sequences);
    if (rows != rows_ || length > capacity_) start_afresh(rows, length, expected);
    steps_->begin ? catch_up(sequences) : run(steps_->score, sequences, 0, capacity_, length - 1);
    return results_.back().rows(0, std::ssize(sequences));
  }

  DecoderGraph graph;

 private:
  // Each capacity has plans of its own, so there are few. Where nothing says how many positions the model has, more
  // than are needed may be too many for it.
  int64_t capacity_for(int64_t length) const {
    if (graph.fixed_length > 0) return graph.fixed_length;
    return std::min<int64_t>(graph.most_length, std::bit_ceil<uint64_t>(std::max<int64_t>(length, 16)));
  }

  std::shared_ptr<const DecoderSteps> steps_for(int64_t rows, int64_t capacity) const {
    std::string key = fmt::format("decode {} {} {}x{}", graph.graph, graph.logits, rows, capacity);
    for (const Array& array : context_) key += to_string(array.type());
    return session_.cached<DecoderSteps>(key, [&] { return decoder_steps(session_, graph, rows, capacity, context_); });
  }

  void start_afresh(int64_t rows, int64_t length, int64_t expected) {
    constexpr int64_t kSmallestCache = 256;
    const bool looks_ahead = graph.most_length < INT32_MAX && (!steps_ || steps_->begin);
    int64_t capacity = capacity_for(looks_ahead ? std::max({length, expected, kSmallestCache}) : length);
    rows_ = 0;
    known_.clear();
    state_.clear();
    results_.clear();
    steps_ = steps_for(rows, capacity);
    if (steps_->begin) {
      session_.run(*steps_->begin, context_, state_, runtime::Results::OnDevice);
    } else {
      steps_ = steps_for(rows, capacity = capacity_for(length));
      state_ = context_;
    }
    rows_ = rows;
    capacity_ = capacity;
  }

  void catch_up(const std::vector<TokenIds>& sequences) {
    constexpr int64_t kFewestWorthReading = 4;
    const int64_t last = std::ssize(sequences[0]) - 1;
    int64_t done = known_.size() == sequences.size() ? last : 0;
    for (size_t row = 0; row < sequences.size() && done > 0; ++row)
      done = std::min(done, std::ranges::mismatch(known_[row], sequences[row]).in1 - known_[row].begin());
    known_.clear();  // until the caches agree with it again
    for (; last - done >= kFewestWorthReading; done = std::min(last, done + steps_->read_count)) {
      const int64_t start = std::min(done, capacity_ - steps_->read_count);
      run(*steps_->read, sequences, start, steps_->read_count, start);
    }
    for (; done <= last; ++done) run(steps_->score, sequences, done, 1, done);
    known_ = sequences;
  }

  // The last token and the last row stand in for those that are missing. No earlier position sees them.
  void run(const Session::Program& program, const std::vector<TokenIds>& sequences, int64_t first, int64_t count,
           int64_t position) {
    const Array ids = Array::uninitialized({steps_->ids_dtype, {rows_, count}});
    for (int64_t i = 0; i < ids.size(); ++i) {
      const TokenIds& row = sequences[std::min(i / count, std::ssize(sequences) - 1)];
      ids.set(i, int64_t{row[std::min(first + i % count, std::ssize(row) - 1)]});
    }
    Arrays arguments = state_;
    arguments.insert(arguments.end(), {ids, Array::of<int64_t>({}, {position})});
    session_.run(program, arguments, results_);
  }

  Session session_;
  Arrays context_;
  std::shared_ptr<const DecoderSteps> steps_;
  int64_t rows_ = 0, capacity_ = 0;
  Arrays state_, results_;

  // The tokens whose keys and values are in the caches.
  std::vector<TokenIds> known_;
};

Decoder::Decoder(Session session, DecoderGraph graph, const Context& context)
    : state_(std::make_unique<State>(std::move(session), std::move(graph), context)) {}
Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;
Decoder::~Decoder() = default;

Array Decoder::next_logits(const std::vector<TokenIds>& sequences) { return state_->next_logits(sequences, 0); }

// All rows are at one position. A row whose prompt is longer is still being read while others generate, so no row is
// ever padded.
std::vector<TokenIds> Decoder::generate(std::vector<TokenIds> prompts, const Generation& generation) {
  constexpr int64_t kMostTokensExpected = 1024;
  std::vector<TokenIds> answers(prompts.size());
  if (prompts.empty() || generation.max_tokens <= 0) return answers;
  std::vector<Sampler> samplers;
  std::vector<TokenIds> sequences;
  const auto [shortest, longest] = std::ranges::minmax(prompts, {}, &TokenIds::size);
  for (const TokenIds& prompt : prompts) {
    Sampling sampling = generation.sampling;
    sampling.seed += samplers.size();
    samplers.emplace_back(sampling);
    sequences.emplace_back(prompt.begin(), prompt.begin() + std::ssize(shortest));
  }
  const int64_t expected = std::ssize(longest) + std::min(generation.max_tokens, kMostTokensExpected);
  std::vector<bool> has_ended(prompts.size());
  const auto next_token = [&](size_t row, const Array& logits) {
    const std::span scores(logits.data<float>() + row * logits.shape()[1], logits.shape()[1]);
    if (generation.adjust) generation.adjust(row, answers[row], scores);
    const int32_t token = samplers[row].choose(scores);
    has_ended[row] = std::ranges::count(generation.end_ids, token) > 0;
    if (has_ended[row]) return token;
    answers[row].push_back(token);
    has_ended[row] =
        (generation.on_token && !generation.on_token(row, token)) || std::ssize(answers[row]) == generation.max_tokens;
    return token;
  };
  for (int64_t length = std::ssize(shortest);
       length < state_->graph.most_length && std::ranges::find(has_ended, false) != has_ended.end(); ++length) {
    const Array logits = state_->next_logits(sequences, expected);
    for (size_t row = 0; row < prompts.size(); ++row) {
      sequences[row].push_back(length < std::ssize(prompts[row]) ? prompts[row][length]
                               : has_ended[row]                  ? sequences[row].back()
                                                                 : next_token(row, logits));
    }
  }
  return answers;
}

}  // namespace burnish::model
