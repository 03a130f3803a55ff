#include <onnx/onnx_pb.h>

#include <climits>
#include <filesystem>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "core/mapped_file.h"
#include "core/memory.h"
#include "onnx/message/attribute_weights.h"
#include "onnx/message/message.h"
#include "onnx/message/metadata.h"
#include "onnx/message/tensors.h"
#include "onnx/message/wire.h"

namespace burnish::importer {
namespace {

class SideFile {
 public:
  SideFile(const std::string& path, mode_t mode) : file_(path, mode), location_(path.substr(path.rfind('/') + 1)) {}

  void store(const Array& array, onnx::TensorProto& tensor) {
    const std::string padding(round_up(size_, kAlignment) - size_, '\0');
    const Array bytes = raw_bytes(array);
    file_.write(padding);
    file_.write(bytes.data(), bytes.bytes());
    const auto add = [&](const char* key, const std::string& value) {
      auto* entry = tensor.add_external_data();
      entry->set_key(key);
      entry->set_value(value);
    };
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    add("location", location_);
    add("offset", std::to_string(size_ + padding.size()));
    add("length", std::to_string(bytes.bytes()));
    size_ += static_cast<int64_t>(padding.size() + bytes.bytes());
  }

  void commit() { file_.commit(); }

 private:
  AtomicFile file_;
  std::string location_;
  int64_t size_ = 0;
};

// A side file is replaced only together with its model. Renaming or copying a model leaves its side file's name as it
// was, so one with the usual name may belong to another, such as the model that was loaded.
std::string side_file_path(const Message& message, const SavePaths& paths) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const bool replaces_loaded = fs::equivalent(paths.loaded, paths.saved, ignored);
  for (int number = 0;; ++number) {
    const std::string path = paths.saved + (number == 0 ? ".data" : fmt::format(".{}.data", number));
    const auto is_this = [&](const std::string& other) { return fs::equivalent(other, path, ignored); };
    const bool was_read = std::ranges::any_of(message.side_files, is_this);
    if (!fs::exists(fs::symlink_status(path, ignored)) ||
        (was_read ? replaces_loaded : fs::exists(paths.saved, ignored)))
      return path;
  }
}

}  // namespace

void write_model(const Message& message, const Arrays& weights, const Metadata& metadata, const SavePaths& paths) {
  const std::string& path = paths.saved;
  if (std::ranges::any_of(weights, [](const Array& weight) { return has_changed(weight.storage()); }))
    reject("{}: its side file changed while it was in use; load the model again", paths.loaded);
  constexpr size_t kSmallBytes = 1024;  // shape inference in other tools reads only inline tensors
  constexpr size_t kFieldOverhead = 32;
  size_t inline_bytes = message.proto->ByteSizeLong();
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!message.external[i]) inline_bytes += weights[i].bytes() + kFieldOverhead;
  }

  AtomicFile file(path, mode_of_copy(paths.loaded));
  std::optional<SideFile> side_file;
  onnx::ModelProto proto = *message.proto;
  write_metadata(proto, metadata);
  const std::vector<StoredWeight> stored = stored_weights(*proto.mutable_graph());
  // The main graph's large initializers are written from where they lie. A linear model's go back into its attributes.
  const auto& initializers = proto.graph().initializer();
  const bool is_classical = std::ranges::any_of(
      proto.graph().node(), [](const onnx::NodeProto& node) { return node.domain() == "ai.onnx.ml"; });
  Arrays large;
  std::map<size_t, std::string_view> raw_data;
  auto place = initializers.begin();  // they come first among the weights, in order
  for (size_t i = 0; i < weights.size(); ++i) {
    while (place != initializers.end() && &*place != stored[i].tensor) ++place;
    if (message.external[i] || (inline_bytes > INT_MAX && weights[i].bytes() > kSmallBytes)) {
      if (!side_file) side_file.emplace(side_file_path(message, paths), file.mode());
      side_file->store(weights[i], *stored[i].tensor);
    } else if (place != initializers.end() && !is_classical && weights[i].bytes() > kSmallBytes) {
      const Array& bytes = large.emplace_back(raw_bytes(weights[i]));
      raw_data[place - initializers.begin()] = {bytes.data<char>(), bytes.bytes()};
      store_inline(Array::zeros({DType::UInt8, {1}}), *stored[i].tensor);
    } else {
      store_inline(weights[i], *stored[i].tensor);
    }
  }
  restore_attribute_weights(*proto.mutable_graph());
  std::string outline;
  if (!proto.SerializeToString(&outline)) fail("{}: the model is too large for protobuf to write", path);
  for (const WirePiece& piece : with_raw_data(outline, raw_data))
    std::visit([&](std::string_view bytes) { file.write(bytes); }, piece);
  file.sync();  // so that the two files appear together
  if (side_file) side_file->commit();
  file.commit();
}

}  // namespace burnish::importer
