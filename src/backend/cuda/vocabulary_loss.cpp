#include "ops/vocabulary_loss.h"

#include "backend/cuda/kernels.h"

// The last layer and its loss, for a block of tokens at a time: library products around one kernel over their logits.
namespace burnish::cuda {
namespace {

constexpr const char* kTokenLoss = R"(  const int token = first_token + row;
  const i64 given = labels[token * label_step];
  const int label = given == (i64)ignored ? -1 : (int)checked_index(given, length, fault, site);
  const auto logit_at = [&](int at) { return logits[at] + bias[(at - start) * bias_step]; };
  const int counted = label < 0 ? start : end;
  float largest = -infinity(), total = 0;
  for (int at = first; at < counted; at += kTeam) largest = larger(largest, logit_at(at));
  largest = across_team<kTeam, true>(largest);
  for (int at = first; at < counted; at += kTeam) total += exp(logit_at(at) - largest);
  total = across_team<kTeam>(total);
  // By the thread that would overwrite the label's logit.
  if (first - start == larger(label, 0) % kTeam) losses[token] = label < 0 ? 0 : log(total) - (logit_at(start + label) - largest);
)";

constexpr const char* kTokenSlopes =
    R"(  const float cotangent = label < 0 ? 0 : (float)cotangents[token * cotangent_step], inverse = 1 / total;
  for (int at = first; at < end; at += kTeam) {
    dlogits[at] = cotangent == 0 ? 0 : cotangent * (exp(logit_at(at) - largest) * inverse - (at - start == label ? 1 : 0));
  })";

using Position = ir::VocabularyLoss::Position;

void reads_vector(Code& code, const std::string& name, const std::string& step, const KernelRequest& request,
                  size_t position) {
  reads_input(code, name, request, position);
  code.number(step, request.inputs[position].layout.strides[0]);
}

// With `dlogits`, it also gives the logits' cotangents.
void add_token_losses(Program& program, const KernelRequest& request, int64_t first, const Strided& logits,
                      const std::optional<Strided>& dlogits) {
  Code code("token_loss");
  code.reads("logits", "float", logits.place);
  reads_vector(code, "bias", "bias_step", request, Position::kBias);
  reads_vector(code, "labels", "label_step", request, Position::kLabels);
  writes_output(code, "losses", request);
  code.number("first_token", first);
  code.bits("ignored", dynamic_cast<const ir::VocabularyLoss&>(*request.op).ignored);
  program.checks_indices(code, logits.layout.shape.back());
  if (dlogits) {
    reads_vector(code, "cotangents", "cotangent_step", request, Position::kCotangent);
    code.writes("dlogits", element_type(dlogits->dtype), dlogits->place);
  }
  add_rows(program, std::move(code), logits.layout.shape, std::string(kTokenLoss) + (dlogits ? kTokenSlopes : ""));
}

void add_bias_gradient(Program& program, const Strided& dlogits, bool is_first) {
  Code code("reduce");
  code.reads("x", element_type(dlogits.dtype), dlogits.place);
  code.reads("so_far", "float", output(3));
  const Shape& shape = dlogits.layout.shape;
  add_reduction(program, {ir::Fn::Add, DType::Float32, 1, shape[1], shape[2], output(3)}, std::move(code),
                is_first ? "x[at]" : "x[at] + (k == 0 ? so_far[at] : 0)");
}

}  // namespace

bool make_vocabulary_loss(Program& program, const KernelRequest& request) {
  const Strided features = as_matrices(program, Strided::operand(request, Position::kFeatures));
  const Strided weights = as_matrices(program, Strided::operand(request, Position::kWeights));
  const int64_t tokens = features.layout.shape[1];
  const int64_t classes = weights.layout.shape[2];
  const int64_t block = rows_in_block(tokens, classes);
  const bool is_backward = request.inputs.size() > Position::kCotangent;
  const Place wide = program.scratch(block * classes * sizeof(float));
  const bool needs_narrow = is_backward && features.dtype != DType::Float32;
  const Place narrow = needs_narrow ? program.scratch(block * classes * size_of(features.dtype)) : wide;
  const auto result = [&](size_t position) { return Strided::matrices(output(position), request.outputs[position]); };
  for (int64_t first = 0; first < tokens; first += block) {
    const int64_t count = std::min(block, tokens - first);
    const Strided logits = Strided::dense(wide, {DType::Float32, {1, count, classes}});
    const Strided dlogits = Strided::dense(narrow, {features.dtype, logits.layout.shape});
    add_product(program, {features.rows(first, count), weights, logits});
    add_token_losses(program, request, first, logits, is_backward ? std::optional(dlogits) : std::nullopt);
    if (is_backward) add_product(program, {dlogits, weights.transposed(), result(1).rows(first, count)});
    if (!dynamic_cast<const ir::VocabularyLoss&>(*request.op).gives_weights) continue;
    const auto so_far = first > 0 ? std::optional(result(2)) : std::nullopt;
    add_product(program, {dlogits.transposed(), features.rows(first, count), result(2), {}, so_far});
    add_bias_gradient(program, dlogits, first == 0);
  }
  return true;
}

}  // namespace burnish::cuda
