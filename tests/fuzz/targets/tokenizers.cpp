#include "data/text_columns.h"
#include "data/text_feed.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {

// The first file holds the texts.
void tokenizers(std::string_view input) {
  const std::vector<File> files = files_in(input);
  const Scratch scratch(files);
  const DatasetOptions options{.model = scratch.path("model.onnx"), .tokenizer = scratch.path("tokenizer.json")};
  const data::TextLayout layout{input.size() % 3 == 0 ? 12 : 0, input.size() % 2 == 0, input.size() % 5 == 0};
  is_accepted([&] {
    const data::Table table = data::read_table(scratch.path(files[0].name), options);
    const auto columns = data::find_text_columns(table, nullptr, false);
    if (columns.empty()) return;
    data::TextFeed feed(table, columns, layout);
    feed.describe();
    feed.gather(std::vector<int64_t>{0, feed.origin().rows() - 1});
  });
}

}  // namespace burnish::fuzz
