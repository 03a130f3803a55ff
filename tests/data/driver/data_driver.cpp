// Reads a request on each line, as JSON, and answers it on a line. Pixels and labels go to the file out.bin.
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "burnish/error.h"
#include "data/bytes.h"
#include "data/chat/chat_template.h"
#include "data/image/pixels.h"
#include "data/tokenizer/tokenizer.h"
#include "feed/corpus.h"

namespace burnish::data {
namespace {

using Json = nlohmann::ordered_json;

template <class Element>
void write_out(std::span<const Element> elements) {
  std::ofstream("out.bin", std::ios::binary)
      .write(reinterpret_cast<const char*>(elements.data()), elements.size_bytes());
}

Json picture(const Json& request) {
  const Picture read = read_picture(request["path"]);
  write_out<uint8_t>(read.pixels);
  return {{"shape", {read.height, read.width, read.channels}}, {"dtype", read.is_deep ? "uint16" : "uint8"}};
}

Json header(const Json& request) {
  const PictureHeader read = read_picture_header(request["path"]);
  const Point first = read.upright({0.5, 0.5});
  return {{"size", {read.size().height, read.size().width}}, {"first_pixel", {first.y, first.x}}};
}

Json mask(const Json& request) {
  const Mask read = read_mask(request["path"]);
  write_out<int32_t>(read.labels);
  return {{"shape", {read.height, read.width}}, {"dtype", "int32"}, {"is_lossy", read.is_lossy}};
}

Json png(const Json& request) {
  write_out<char>(encode_png(read_picture(request["path"]), request.value("palette", std::vector<uint8_t>())));
  return {{"shape", {-1}}, {"dtype", "uint8"}};
}

// It goes through its JSON, as a tuned model's does.
Preparation preparation_asked(const Json& request) {
  const std::vector<int64_t> shape = request.value("declared", std::vector<int64_t>{3, -1, -1});
  ImageModel model{shape[0],
                   shape[1],
                   shape[2],
                   request.value("takes_bytes", false),
                   request.value("takes_pixel_mask", false),
                   request.value("metadata", std::map<std::string, std::string>())};
  if (request.contains("graph_factor")) model.graph_factor = request["graph_factor"].get<double>();
  if (request.contains("recorded"))
    model.recorded = preparation_from(Setting::parse(request["recorded"].dump(), "recipe"));
  if (request.value("usual", "") == "letterbox") model.usual = letterbox();
  if (request.value("usual", "") == "none") model.usual.resize = Resize::None;
  const DatasetOptions options{.model = "model.onnx",
                               .image_size = request.value("image_size", std::vector<int64_t>()),
                               .resize = request.value("resize", 0),
                               .mean = request.value("mean", std::vector<double>()),
                               .std = request.value("std", std::vector<double>())};
  const Preparation resolved = resolve_preparation(model, options).preparation;
  Preparation stored = preparation_from(Setting::parse(to_json(resolved), "recipe"));
  if (stored != resolved) throw Error("its JSON changes " + to_json(resolved));
  return stored;
}

Json prepare(const Json& request) {
  const Preparation preparation = preparation_asked(request);
  const std::string path = request["path"];
  Draws draws(request.value("seed", 0), 0, 0);
  const Augmentations augmentations = augmentations_named(request.value("augment", std::vector<std::string>()));
  Placement placement = placement_of(read_picture_header(path).size(), preparation, augmentations, draws);
  if (request.contains("canvas")) placement.canvas = {request["canvas"][0], request["canvas"][1]};
  const auto [height, width] = placement.canvas;
  const auto corners = [](const Box& box) { return Json{box.x0, box.y0, box.x1, box.y1}; };
  Json answer{{"recorded", Json::parse(to_json(preparation))}, {"region", corners(placement.region())}};
  if (request.contains("box")) {
    const Box box = placement.to_input(Box{request["box"][0], request["box"][1], request["box"][2], request["box"][3]});
    answer.update({{"box", corners(box)}, {"box_back", corners(placement.to_picture(box))}});
  }
  if (request.value("as_mask", false)) {
    std::vector<int32_t> labels(height * width);
    write_mask(read_mask(path), placement, -1, labels.data());
    write_out<int32_t>(labels);
    answer.update({{"shape", {height, width}}, {"dtype", "int32"}});
    return answer;
  }
  const bool is_last = request.value("channels_last", false);
  std::vector<float> values(preparation.channels * height * width, NAN);
  write_picture(read_picture(path), placement, preparation,
                is_last ? PixelLayout::ChannelsLast : PixelLayout::ChannelsFirst, values.data());
  write_out<float>(values);
  answer.update({{"shape", is_last ? Json{height, width, -1} : Json{-1, height, width}}, {"dtype", "float32"}});
  return answer;
}

std::optional<Tokenizer> loaded;

Json load_tokenizer(const Json& request) {
  const std::string path = request["path"];
  if (request.contains("settings"))
    loaded.emplace(path, tokenizer_settings_from(Setting::parse(request["settings"].dump(), "recipe")));
  else
    loaded.emplace(path, request.value("model", ""));
  Json answer{{"settings", Json::parse(to_json(loaded->settings()))},
              {"added_before", loaded->framing().added_before()}};
  if (request.value("checksum", false)) answer["checksum"] = loaded->checksum();
  for (const CompanionFile& file : tokenizer_files(path, request.value("model", "")))
    answer["files"][file.name] = file.path;
  return answer;
}

Json encode(const Json& request) {
  const bool is_split = request["text"].is_array();
  const Encoding encoding = is_split ? loaded->encode_words(request["text"].get<std::vector<std::string>>())
                                     : loaded->encode_with_offsets(request["text"].get<std::string>());
  Json answer{{"ids", encoding.ids}, {"words", encoding.words}, {"offsets", Json::array()}};
  for (const Stretch& offset : encoding.offsets) answer["offsets"].push_back({offset.begin, offset.end});
  if (!is_split) answer["plain_ids"] = loaded->encode(request["text"].get<std::string>());
  return answer;
}

Json corpus(const Json& request) {
  TokenIds ids;
  feed::tokenize_corpus(read_bytes(request["path"]), *loaded,
                        [&](const TokenIds& part) { ids.insert(ids.end(), part.begin(), part.end()); });
  return {{"ids", ids}};
}

Json decode(const Json& request) {
  const auto ids = request["ids"].get<TokenIds>();
  Tokenizer::Stream stream = loaded->stream(request["skips_special"]);
  std::vector<std::string> pieces;
  pieces.reserve(ids.size() + 1);
  for (const int32_t id : ids) pieces.push_back(stream.add(id));
  pieces.push_back(stream.finish());
  return {{"text", loaded->decode(ids, request["skips_special"])}, {"pieces", pieces}};
}

Json chat(const Json& request) {
  const auto found = request.contains("template")
                         ? ChatTemplate(request["template"].get<std::string>(), "template",
                                        request.value("tokens", std::map<std::string, std::string>()))
                         : ChatTemplate::beside("", "model.onnx");
  if (!found) return {{"text", nullptr}};
  Conversation conversation = Conversation::parse(request["row"].get<std::string>(), "row");
  conversation = conversation.first(request.value("count", conversation.size()));
  if (request.contains("question")) conversation.add("user", request["question"]);
  return {{"text", found->render(conversation, request.value("prompts", false))}};
}

}  // namespace
}  // namespace burnish::data

int main() {
  using namespace burnish::data;
  const std::map<std::string, Json (*)(const Json&)> commands{
      {"picture", picture},          {"header", header}, {"mask", mask},     {"png", png},   {"prepare", prepare},
      {"tokenizer", load_tokenizer}, {"encode", encode}, {"decode", decode}, {"chat", chat}, {"corpus", corpus}};
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    try {
      std::cout << commands.at(request["command"])(request).dump() << '\n' << std::flush;
    } catch (const burnish::InputError& error) {
      std::cout << Json{{"rejected", error.what()}}.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n'
                << std::flush;
    }
  }
}
