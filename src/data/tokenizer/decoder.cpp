#include "data/tokenizer/decoder.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "data/tokenizer/pattern.h"
#include "data/tokenizer/stages.h"
#include "data/tokenizer/unicode.h"

namespace burnish::data {
namespace {

using Token = std::optional<std::string>;
using Settled = std::vector<std::string>;

constexpr std::string_view kLostCharacter = "\uFFFD";

std::string with_replaced(std::string_view text, std::string_view old, std::string_view content) {
  std::string result;
  for (size_t found = 0; !old.empty() && (found = text.find(old)) != std::string_view::npos;) {
    result.append(text.substr(0, found)).append(content);
    text.remove_prefix(found + old.size());
  }
  return result.append(text);
}

std::string without_spaces_before_signs(std::string text) {
  constexpr auto kChanges = std::to_array<std::pair<std::string_view, std::string_view>>({{" .", "."},
                                                                                          {" ?", "?"},
                                                                                          {" !", "!"},
                                                                                          {" ,", ","},
                                                                                          {" ' ", "'"},
                                                                                          {" n't", "n't"},
                                                                                          {" 'm", "'m"},
                                                                                          {" do not", " don't"},
                                                                                          {" 's", "'s"},
                                                                                          {" 've", "'ve"},
                                                                                          {" 're", "'re"}});
  for (const auto& [old, content] : kChanges) text = with_replaced(text, old, content);
  return text;
}

// For a stage that changes each token by itself: `change(token, is_first)`.
Decoder::Stage each_token(std::function<std::string(const std::string&, bool)> change) {
  return [change = std::move(change), is_first = true](const Token& token, Settled& settled) mutable {
    if (token) settled.push_back(change(*token, std::exchange(is_first, false)));
  };
}

Decoder::Stage word_piece_decoder(const Setting& setting) {
  return each_token([prefix = affix_in(setting["prefix"], "##"), cleans = setting["cleanup"].flag_or(true)](
                        const std::string& token, bool is_first) {
    const std::string text = is_first ? token : token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
    return cleans ? without_spaces_before_signs(text) : text;
  });
}

Decoder::Stage metaspace_decoder(const Setting& setting) {
  return each_token([mark = affix_in(setting["replacement"]), prepends = prepend_scheme_in(setting) != "never"](
                        const std::string& token, bool is_first) {
    return with_replaced(token, mark, is_first && prepends ? "" : " ");
  });
}

Decoder::Stage replacing_decoder(const Setting& setting) {
  return each_token([pattern = read_pattern(setting["pattern"]), content = affix_in(setting["content"])](
                        const std::string& token, bool) {
    return std::string(replaced(AlignedText(token, {0, token.size()}, false), pattern, content).text());
  });
}

Decoder::Stage word_end_decoder(const Setting& setting) {
  return [suffix = affix_in(setting["suffix"], "</w>"), held = Token()](Token token, Settled& settled) mutable {
    if (held) settled.push_back(with_replaced(*held, suffix, token ? " " : ""));
    held = std::move(token);
  };
}

Decoder::Stage ctc_decoder(const Setting& setting) {
  return [blank = affix_in(setting["pad_token"]), gap = affix_in(setting["word_delimiter_token"]),
          cleans = setting["cleanup"].flag_or(true), last = Token()](const Token& token, Settled& settled) mutable {
    if (!token || std::exchange(last, token) == token) return;
    std::string text = with_replaced(*token, blank, "");
    if (cleans) text = with_replaced(without_spaces_before_signs(text), gap, " ");
    if (!text.empty()) settled.push_back(std::move(text));
  };
}

std::optional<uint8_t> byte_named(const std::string& token) {
  uint8_t byte = 0;
  const bool is_byte = token.size() == 6 && token.starts_with("<0x") && token.ends_with('>') &&
                       std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5];
  return is_byte ? std::optional(byte) : std::nullopt;
}

// One bad byte spoils a whole run of them, so the run is held until it ends.
Decoder::Stage byte_fallback_decoder() {
  return [run = std::string()](Token token, Settled& settled) mutable {
    if (const auto byte = token ? byte_named(*token) : std::nullopt) return run.push_back(static_cast<char>(*byte));
    if (valid_utf8_length(run) < run.size())
      settled.insert(settled.end(), run.size(), std::string(kLostCharacter));
    else if (!run.empty())
      settled.push_back(run);
    run.clear();
    if (token) settled.push_back(std::move(*token));
  };
}

// A token with any other character is an added one, which is spelled as it is.
std::string bytes_spelled_by(const std::string& token) {
  constexpr char32_t kCharacters = 256 + 68;
  static const std::array<int, kCharacters> kBytes = [] {
    std::array<int, kCharacters> bytes{};
    bytes.fill(-1);
    for (int byte = 0; byte < 256; ++byte) bytes[byte_character(byte)] = byte;
    return bytes;
  }();
  std::string bytes;
  for (std::string_view rest = token; !rest.empty();) {
    const char32_t character = take_character(rest);
    if (character >= kCharacters || kBytes[character] < 0) return token;
    bytes += static_cast<char>(kBytes[character]);
  }
  return bytes;
}

Decoder::Stage byte_level_decoder() {
  return [held = std::string()](const Token& token, Settled& settled) mutable {
    if (token) held += bytes_spelled_by(*token);
    std::string& text = settled.emplace_back();
    std::string_view rest = held;
    while (true) {
      const size_t valid = valid_utf8_length(rest);
      text += rest.substr(0, valid);
      rest.remove_prefix(valid);
      const size_t begun = unfinished_character_length(rest);
      if (rest.empty() || (begun == rest.size() && token)) break;
      text += kLostCharacter;
      rest.remove_prefix(std::max<size_t>(begun, 1));
    }
    held = std::string(rest);
  };
}

// Takes up to `start` marks from the start of a text that comes in pieces, and up to `stop` from its end.
struct Stripper {
  std::string mark;
  int64_t start, stop;
  int64_t held = 0;

  std::string add(std::string_view text) {
    for (; start > 0 && text.starts_with(mark); --start) text.remove_prefix(mark.size());
    if (!text.empty()) start = 0;
    std::string result;
    for (; held > 0; --held) result += mark;
    for (result += text; held < stop && result.ends_with(mark); ++held) result.resize(result.size() - mark.size());
    return result;
  }
};

Decoder::Stage stripping_decoder(const Setting& setting, bool is_fused) {
  Stripper stripper{affix_in(setting["content"]), setting["start"].count(), setting["stop"].count()};
  if (stripper.mark.empty()) setting["content"].refuse("must be one character; correct the file");
  return [stripper, is_fused](const Token& token, Settled& settled) mutable {
    if (token) settled.push_back(is_fused ? stripper.add(*token) : Stripper(stripper).add(*token));
  };
}

Decoder::Stage joining_all() {
  return [text = std::string()](const Token& token, Settled& settled) mutable {
    if (token)
      text += *token;
    else
      settled.push_back(std::move(text));
  };
}

Decoder::Stage read_decoder_stage(const Setting& setting, const std::string& type) {
  if (type == "ByteLevel") return byte_level_decoder();
  if (type == "ByteFallback") return byte_fallback_decoder();
  if (type == "WordPiece") return word_piece_decoder(setting);
  if (type == "Metaspace") return metaspace_decoder(setting);
  if (type == "Replace") return replacing_decoder(setting);
  if (type == "BPEDecoder") return word_end_decoder(setting);
  if (type == "CTC") return ctc_decoder(setting);
  return [place = setting.place(), type](const Token&, Settled&) {
    place.refuse("is " + type + ", which is not supported; decode the ids with another program");
  };
}

std::string joined(const Settled& tokens) {
  std::string text;
  for (const std::string& token : tokens) text += token;
  return text;
}

// Each stage could multiply a token's length.
Decoder::Stage with_modest_growth(Decoder::Stage stage, const Setting& setting) {
  return [stage = std::move(stage), place = setting.place()](Token token, Settled& settled) {
    constexpr size_t kLongestToken = size_t{1} << 20;
    if (token && token->size() > kLongestToken) place.refuse("makes a token far too long; correct the file");
    stage(std::move(token), settled);
  };
}

}  // namespace

Decoder::Decoder(const Setting& setting) {
  if (!setting)
    stages_.push_back(
        each_token([](const std::string& token, bool is_first) { return is_first ? token : " " + token; }));
  // Once a stage has fused the tokens into one, what it gives are pieces of that one.
  bool is_fused = false;
  for (const Setting& stage : stages_in(setting, "decoders")) {
    const std::string type = stage["type"].text();
    if (type == "Strip") {
      stages_.push_back(stripping_decoder(stage, is_fused));
    } else if (type != "Fuse") {
      if (is_fused) stages_.push_back(joining_all());
      stages_.push_back(with_modest_growth(read_decoder_stage(stage, type), stage));
    }
    is_fused |= type == "Fuse" || type == "ByteLevel";
  }
}

std::string Decoder::run(std::optional<std::string> token) {
  const bool ends = !token;
  Settled tokens;
  if (token) tokens.push_back(std::move(*token));
  for (const Stage& stage : stages_) {
    Settled settled;
    for (std::string& each : tokens) stage(std::move(each), settled);
    if (ends) stage(std::nullopt, settled);
    tokens = std::move(settled);
  }
  return joined(tokens);
}

}  // namespace burnish::data
