#include <map>

#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"
#include "onnx/operators/strings.h"

// The feature extraction of classical pipelines.
namespace burnish::importer {
namespace {

struct GramCounter {
  std::map<Axes, int64_t> columns;
  int64_t shortest, longest, most_skipped;

  // Rows of tokens -> how often each known n-gram occurs in each.
  void operator()(const Arrays& inputs, const Arrays& outputs) const {
    const int64_t length = inputs[0].shape()[1];
    for (int64_t start = 0; start < inputs[0].size(); ++start) {
      float* counts = outputs[0].data<float>() + start / length * outputs[0].shape()[1];
      const int64_t room = length - start % length;
      for (int64_t step = 1; step <= std::min(most_skipped, room) + 1; ++step) {
        Axes gram;
        for (int64_t offset = 0; offset < room && std::ssize(gram) < longest; offset += step) {
          gram.push_back(inputs[0].get<int64_t>(start + offset));
          // A single token is the same at every step.
          if (std::ssize(gram) < shortest || (gram.size() == 1 && step > 1)) continue;
          if (const auto found = columns.find(gram); found != columns.end()) ++counts[found->second];
        }
      }
    }
  }
};

// The pool lists the 1-grams, then the 2-grams and so on, and `ngram_counts` says where each kind starts.
std::map<Axes, int64_t> gram_columns(const Call& n, const Axes& pool, const Axes& columns) {
  Axes starts = n.get_ints("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts[0] < 0 || !std::ranges::is_sorted(starts)) reject("'ngram_counts' does not divide the pool");
  std::map<Axes, int64_t> grams;
  size_t next = 0;
  for (int64_t size = 1; size < std::ssize(starts); ++size) {
    for (int64_t first = starts[size - 1]; first + size <= starts[size]; first += size) {
      if (next == columns.size()) reject("'ngram_indexes' is shorter than the pool");
      grams[Axes(pool.begin() + first, pool.begin() + first + size)] = columns[next++];
    }
  }
  return grams;
}

Value term_frequencies(const Call& n) {
  Value tokens = n.with_least_rank(0, 1);
  Axes pool;
  if (tokens.dtype() == DType::String) {
    // A word's number is its last place in the pool.
    const std::vector<std::string> words = n.get_strings("pool_strings");
    std::map<std::string_view, int64_t> places;
    for (int64_t i = 0; i < std::ssize(words); ++i) places[words[i]] = i;
    for (const std::string& word : words) pool.push_back(places[word]);
    tokens = positions_among(tokens, Array::of_strings(words));
  } else {
    pool = n.get_ints("pool_int64s");
  }
  const Axes columns = n.get_ints("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) >= INT32_MAX) {
    reject("'ngram_indexes' must list columns of the result");
  }
  const int64_t width = std::ranges::max(columns) + 1;
  const GramCounter counter{gram_columns(n, pool, columns), n.get_count("min_gram_length"),
                            n.get_count("max_gram_length"), n.get_int("max_skip_count")};
  const Value rows = flatten_at(tokens, -1);
  Value counts = run_on_rows("CountGrams", {rows}, {DType::Float32, {rows.dim(0), width}}, counter);
  const std::string_view mode = n.get_choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = minimum(counts, 1);
  if (mode != "TF" && n.has("weights")) {
    const std::vector<double> weights = n.get_floats("weights");
    counts = counts * numbers({std::ssize(weights)}, weights, DType::Float32);
  }
  return tokens.rank() == 1 ? squeeze(counts, 0) : counts;
}

Value extract_features(const Call& n) {
  return gather(n[0].rank() == 1 ? expand_dims(n[0], 0) : n[0], reshape(n[1], {n[1].size()}), -1);
}

Value binarize(const Call& n) {
  return convert(greater(convert(n[0], DType::Float64), n.get_float("threshold", 0)), n[0].dtype());
}

}  // namespace

void add_features(Registry& registry) {
  registry.add("TfIdfVectorizer", term_frequencies)
      .takes(
          "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s pool_strings "
          "weights");
  registry.add("ai.onnx.ml.ArrayFeatureExtractor", extract_features);
  registry.add("ai.onnx.ml.Binarizer", binarize, {kUnread}).takes("threshold");
}

}  // namespace burnish::importer
