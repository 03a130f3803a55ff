#include <charconv>

#include "data/image/picture.h"
#include "onnx/operators/common.h"
#include "onnx/operators/procedure.h"

namespace burnish::importer {
namespace {

// Binary PGM and PPM, with a byte for each sample.
data::Picture decode_portable(std::string_view bytes, const std::string& name) {
  const int64_t channels = bytes[1] == '6' ? 3 : 1;
  bytes.remove_prefix(2);
  const auto next_number = [&] {
    while (!bytes.empty() && (std::isspace(static_cast<unsigned char>(bytes[0])) != 0 || bytes[0] == '#')) {
      bytes.remove_prefix(bytes[0] == '#' ? std::min(bytes.find('\n'), bytes.size()) : 1);
    }
    uint16_t number = 0;
    bytes.remove_prefix(std::from_chars(bytes.data(), bytes.data() + bytes.size(), number).ptr - bytes.data());
    return int64_t{number};
  };
  const int64_t width = next_number();
  const int64_t height = next_number();
  if (next_number() != UINT8_MAX || width * height == 0 || std::ssize(bytes) <= width * height * channels) {
    data::reject_picture(name, "it is not a whole PGM or PPM file of 8 bits");
  }
  data::Picture picture(height, width, channels);
  std::ranges::copy(bytes.substr(1, picture.pixels.size()), picture.pixels.begin());
  return picture;
}

data::Picture picture_in(const Array& encoded) {
  const std::string name = "its input";
  const std::string_view bytes(encoded.data<char>(), encoded.bytes());
  const bool is_portable = bytes.starts_with("P5") || bytes.starts_with("P6");
  return is_portable ? decode_portable(bytes, name) : data::decode_picture(bytes, name);
}

// The image is decoded twice, since the graph must be traced for its size before there is memory for its pixels.
Value decode_image(const Call& n) {
  if (n.with_rank(0, 1).dtype() != DType::UInt8) reject("an encoded image must be uint8, not {}", n[0].dtype());
  const std::string_view format = n.get_choice("pixel_format", {"RGB", "BGR", "Grayscale"});
  const int64_t channels = format == "Grayscale" ? 1 : 3;
  const auto measure = [](const Arrays& inputs, const Arrays& outputs) {
    const data::Picture picture = picture_in(inputs[0]);
    outputs[0].set(0, picture.height);
    outputs[0].set(1, picture.width);
  };
  Shape shape = n.read(run_procedure("MeasureImage", {n[0]}, {{DType::Int64, {2}}}, measure)[0]).to_vector<int64_t>();
  shape.push_back(channels);
  const auto decode = [channels](const Arrays& inputs, const Arrays& outputs) {
    data::Picture picture = picture_in(inputs[0]);
    if (picture.channels > channels) picture = data::in_grey(picture);
    for (int64_t i = 0; i < outputs[0].size(); ++i) {
      const int64_t sample = picture.channels == channels ? i : i / channels;
      outputs[0].data<uint8_t>()[i] = picture.is_deep ? picture.row<uint16_t>(0)[sample] >> 8 : picture.pixels[sample];
    }
  };
  const Value pixels = run_procedure("DecodeImage", {n[0]}, {{DType::UInt8, shape}}, decode)[0];
  return format == "BGR" ? reverse(pixels, 2) : pixels;
}

}  // namespace

void add_images(Registry& registry) { registry.add("ImageDecoder", decode_image, {kUnread}).takes("pixel_format"); }

}  // namespace burnish::importer
