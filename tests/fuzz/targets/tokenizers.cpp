#include "data/chat/chat_template.h"
#include "data/tokenizer/tokenizer.h"
#include "data/tokenizer/unicode.h"
#include "feed/text_reading.h"
#include "fuzz/support/files.h"
#include "fuzz/targets.h"

namespace burnish::fuzz {

// The first file holds the texts.
void tokenizers(std::string_view input) {
  const std::vector<File> files = files_in(input);
  const Scratch scratch(files);
  const DatasetOptions options{.model = scratch.path("model.onnx"), .tokenizer = scratch.path("tokenizer.json")};
  is_accepted([&] {
    const data::Table table = data::read_table(scratch.path(files[0].name), options);
    std::optional<feed::TextRecipe> recipe;
    feed::open_tokenizer(recipe, table, options.model);
    const feed::TextSource source{table, {}, recipe.value(), input.size() % 3 == 0 ? 12 : 0};
    const auto prompts = [](const auto& columns) { return std::vector<std::string>(columns.size(), "query: "); };
    const feed::Sequences sequences =
        input.size() % 2 == 0 ? feed::read_joined_texts(source) : feed::read_texts_apart(source, prompts);
    if (sequences.samples() > 0) sequences.at(sequences.samples() - 1);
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
