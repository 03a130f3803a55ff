#include "data/chat/chat_template.h"
#include "data/text_columns.h"
#include "data/text_feed.h"
#include "data/tokenizer/tokenizer.h"
#include "data/tokenizer/unicode.h"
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
  is_accepted([&] {
    const data::Tokenizer tokenizer(options.tokenizer, options.model);
    const std::string_view text = files[0].contents;
    tokenizer.decode(tokenizer.encode_with_offsets(text.substr(0, data::valid_utf8_length(text))).ids);
    tokenizer.checksum();
  });
  is_accepted([&] {
    const auto chat = data::ChatTemplate::beside(options.tokenizer, options.model);
    if (chat) chat->render(data::Conversation::parse(files[0].contents, files[0].name), input.size() % 2 == 0);
  });
}

}  // namespace burnish::fuzz
