#include <gtest/gtest.h>

#include <algorithm>

#include "feed/decoder_graph.h"
#include "support/arrays.h"
#include "support/text_models.h"

namespace burnish {
namespace {

// Causal attention, and then attention to a context.
model::Session attending_decoder(const std::shared_ptr<runtime::Profile>& profile) {
  const std::string bytes = model_from_text(R"((int64[N,L] input_ids, float[N,S,8] states) => (float[N,L,11] logits)
    <float[11,8] table = {}, float[8,8] k = {}, float[8,8] c = {}, float[8,11] head = {}, float hidden = {-1e9}> {
      x = Gather(table, input_ids)  keys = MatMul(x, k)  kt = Transpose<perm=[0,2,1]>(keys)  s = MatMul(x, kt)
      shape = Shape(s)  all = Expand(hidden, shape)  one = Constant<value_int=1>()  mask = Trilu(all, one)
      m = Add(s, mask)  w = Softmax(m)  a = MatMul(w, x)  h = Add(x, a)
      ck = MatMul(states, c)  ct = Transpose<perm=[0,2,1]>(ck)  cs = MatMul(h, ct)  cw = Softmax(cs)
      ca = MatMul(cw, states)  y = Add(h, ca)  logits = MatMul(y, head) })");
  const auto loaded = importer::ModelFile::parse(std::as_bytes(std::span(bytes)), "the model");
  return model::Session(model::Network::of(loaded, {.threads = 1, .profile = profile}));
}

TEST(Decoder, GivesTheScoresOfWholeSequencesWithThreePlans) {
  constexpr int64_t kLength = 70;
  const auto profile = std::make_shared<runtime::Profile>();
  const model::Session session = attending_decoder(profile);
  testing::Random random(1);
  const Array states = random.floats({2, 5, 8});
  const Array ids = random.array({DType::Int64, {2, kLength}}, 0, 11);
  Arrays whole;
  attending_decoder(nullptr).run(attending_decoder(nullptr).inference(), {ids, states}, whole);
  const Array by_position = whole[0].transposed({1, 0, 2});

  model::DecoderGraph graph = feed::decoder_graph(session.structure());
  graph.most_length = kLength;
  const size_t before = runtime::plans_compiled();
  for (int decoders = 0; decoders < 2; ++decoders) {
    model::Decoder decoder(session, graph, {{"states", states}});
    for (const int64_t length : {40, 41, 42, 3, 1, 69, 70, 70, 20}) {
      std::vector<model::TokenIds> sequences(2);
      for (int64_t i = 0; i < 2 * length; ++i) sequences[i % 2].push_back(ids.get<int64_t>(i % 2 * kLength + i / 2));
      EXPECT_TRUE(
          testing::is_close(decoder.next_logits(sequences), by_position.rows(length - 1, 1).reshaped({2, 11}), 2e-5));
    }
  }
  EXPECT_EQ(runtime::plans_compiled() - before, 3);
  const auto kernels = profile->kernels();
  const auto projects_context = [](const runtime::KernelTime& time) { return time.shapes.starts_with("10x8"); };
  ASSERT_EQ(std::ranges::count_if(kernels, projects_context), 1);
  EXPECT_EQ(std::ranges::find_if(kernels, projects_context)->calls, 2);
}

}  // namespace
}  // namespace burnish
