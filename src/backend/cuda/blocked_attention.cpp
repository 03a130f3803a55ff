#include <fmt/format.h>

#include "backend/cuda/kernels.h"
#include "ops/attention.h"

// Attention, for a block of every head's queries at a time: library products around one kernel over the rows of scores.
namespace burnish::cuda {
namespace {

// Leaves each weight, but for its division by the total, in the place of its score.
constexpr const char* kWeighScores = R"(  int rest = row;
$locate
  float largest = -infinity(), total = 0;
  for (int at = first; at < end; at += kTeam) {
    scores[at] = scores[at] * factor[(at - start) * factor_step] + bias[(at - start) * bias_step];
    largest = larger(largest, scores[at]);
  }
  largest = across_team<kTeam, true>(largest);
  for (int at = first; at < end; at += kTeam) total += scores[at] = exp(scores[at] - largest);
  total = across_team<kTeam>(total);
  const float inverse = 1 / total;
  const auto weight_at = [&](int at) { return kGuarded && total != total ? 0.0f : scores[at] * inverse; };
)";

constexpr const char* kKeepWeights = "  for (int at = first; at < end; at += kTeam) weights[at] = weight_at(at);";

constexpr const char* kKeepWeightsAndSlopes = R"(  float along = 0;
  for (int at = first; at < end; at += kTeam) along += weight_at(at) * dweights[at];
  along = across_team<kTeam>(along);
  for (int at = first; at < end; at += kTeam) {
    const float weight = weight_at(at), slope = weight * (dweights[at] - along);
    weights[at] = weight;
    dscores[at] = slope * factor[(at - start) * factor_step];
    $give_bias
  })";

using NamedViews = std::vector<std::pair<std::string, Strided>>;

// The statements that move each view's pointer to its row number `rest`.
std::string locate_row(Code& code, const NamedViews& views) {
  std::vector<Layout> rows;
  for (const auto& [name, view] : views) {
    code.number(name + "_step", view.layout.strides.back());
    Layout& layout = rows.emplace_back(view.layout);
    layout.shape.pop_back();
    layout.strides.pop_back();
  }
  coalesce(rows);
  std::string text;
  for (size_t axis = rows[0].shape.size(); axis-- > 0;) {
    code.divisor(fmt::format("n{}", axis), rows[0].shape[axis]);
    for (size_t i = 0; i < views.size(); ++i) {
      code.number(fmt::format("{}{}", views[i].first, axis), rows[i].strides[axis]);
      text += fmt::format("  {0} += rest % n{1} * {0}{1};\n", views[i].first, axis);
    }
    if (axis > 0) text += fmt::format("  rest = rest / n{};\n", axis);
  }
  return text;
}

class BlockedAttention {
 public:
  using enum ir::Attention::Position;

  BlockedAttention(Program& program, const KernelRequest& request)
      : program_(program),
        request_(request),
        backward_(dynamic_cast<const ir::AttentionBackward*>(request.op.get())),
        q_(matrices(kQueries)),
        keys_(matrices(kKeys)),
        v_(matrices(kValues)),
        block_(rows_in_block(q_.layout.shape[1], keys_.layout.shape[0] * keys_.layout.shape[2])) {
    scores_ = weights_ = new_block(DType::Float32);
    if (q_.dtype != DType::Float32) weights_ = new_block(q_.dtype);
    if (backward_ == nullptr) return;
    dy_ = matrices(kOperands);
    dweights_ = dscores_ = new_block(DType::Float32);
    if (q_.dtype != DType::Float32) dscores_ = new_block(q_.dtype);
  }

  void add() {
    const int64_t queries = q_.layout.shape[1];
    for (int64_t first = 0; first < queries; first += block_) {
      const int64_t count = std::min(block_, queries - first);
      add_product(program_, {q_.rows(first, count), keys_, block(scores_, DType::Float32, count)});
      backward_ != nullptr ? add_backward(first, count) : add_forward(first, count);
    }
  }

 private:
  Strided matrices(size_t position) { return as_matrices(program_, Strided::operand(request_, position)); }
  Strided result(size_t position) const { return Strided::matrices(output(position), request_.outputs[position]); }

  Shape shape_of(int64_t count) const { return {keys_.layout.shape[0], count, keys_.layout.shape[2]}; }
  Place new_block(DType dtype) { return program_.scratch(Type{dtype, shape_of(block_)}.bytes()); }
  Strided block(const Place& place, DType dtype, int64_t count) const {
    return Strided::dense(place, {dtype, shape_of(count)});
  }

  bool gives_bias() const { return backward_ != nullptr && backward_->gives_bias; }

  Code weighing(std::string kind, int64_t first, int64_t count) const {
    Code code(std::move(kind));
    code.fixed("kGuarded",
               backward_ != nullptr ? backward_->guarded : dynamic_cast<const ir::Attention&>(*request_.op).guarded);
    code.writes("scores", "float", scores_);
    code.writes("weights", element_type(q_.dtype), weights_);
    NamedViews views{{"factor", Strided::operand(request_, kFactor).rows(first, count)},
                     {"bias", Strided::operand(request_, kBias).rows(first, count)}};
    for (const auto& [name, view] : views) code.reads(name, element_type(view.dtype), view.place);
    if (gives_bias()) {
      views.emplace_back("dbias", Strided::dense(output(3), request_.outputs[3]).rows(first, count));
      code.writes("dbias", "float", views.back().second.place);
    }
    code.snippet("locate", locate_row(code, views));
    return code;
  }

  void add_forward(int64_t first, int64_t count) {
    add_rows(program_, weighing("weigh", first, count), shape_of(count), std::string(kWeighScores) + kKeepWeights);
    add_product(program_, {block(weights_, q_.dtype, count), v_, result(0).rows(first, count)});
  }

  void add_backward(int64_t first, int64_t count) {
    const Strided dy = dy_.rows(first, count);
    add_product(program_, {dy, v_.transposed(), block(dweights_, DType::Float32, count)});
    Code code = weighing("weigh_backward", first, count);
    code.reads("dweights", "float", dweights_);
    code.writes("dscores", element_type(q_.dtype), dscores_);
    code.snippet("give_bias", gives_bias() ? "dbias[at - start] = slope;" : "");
    add_rows(program_, std::move(code), shape_of(count), std::string(kWeighScores) + kKeepWeightsAndSlopes);
    const Strided dscores = block(dscores_, q_.dtype, count);
    const auto so_far = [&](size_t position) { return first > 0 ? std::optional(result(position)) : std::nullopt; };
    add_product(program_, {dscores, keys_.transposed(), result(0).rows(first, count)});
    add_product(program_, {dscores.transposed(), q_.rows(first, count), result(1), {}, so_far(1)});
    add_product(program_, {block(weights_, q_.dtype, count).transposed(), dy, result(2), {}, so_far(2)});
  }

  Program& program_;
  const KernelRequest& request_;
  const ir::AttentionBackward* backward_;
  Strided q_, keys_, v_, dy_{};
  int64_t block_;

  // The second of each pair is what the products read. In float32 it takes the place of the first.
  Place scores_, weights_;
  Place dweights_, dscores_;
};

}  // namespace

bool make_blocked_attention(Program& program, const KernelRequest& request) {
  BlockedAttention(program, request).add();
  return true;
}

}  // namespace burnish::cuda
