#include <onnx/onnx_pb.h>

#include <cerrno>
#include <climits>

#include "core/atomic_file.h"
#include "core/errors.h"
#include "core/memory.h"
#include "onnx/message/attribute_weights.h"
#include "onnx/message/message.h"
#include "onnx/message/tensors.h"

namespace burnish::importer {
namespace {

class SideFile {
 public:
  explicit SideFile(const std::string& path) : file_(path), location_(path.substr(path.rfind('/') + 1)) {}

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

}  // namespace

void write_model(const Message& message, const Arrays& weights, const std::string& path) {
  constexpr size_t kSmallBytes = 1024;  // shape inference in other tools reads only inline tensors
  constexpr size_t kFieldOverhead = 32;
  size_t inline_bytes = message.proto->ByteSizeLong();
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!message.external[i]) inline_bytes += weights[i].bytes() + kFieldOverhead;
  }

  AtomicFile file(path);
  std::optional<SideFile> side_file;
  onnx::ModelProto proto = *message.proto;
  const std::vector<StoredWeight> stored = stored_weights(*proto.mutable_graph());
  for (size_t i = 0; i < weights.size(); ++i) {
    if (message.external[i] || (inline_bytes > INT_MAX && weights[i].bytes() > kSmallBytes)) {
      if (!side_file) side_file.emplace(path + ".data");
      side_file->store(weights[i], *stored[i].tensor);
    } else {
      store_inline(weights[i], *stored[i].tensor);
    }
  }
  restore_attribute_weights(*proto.mutable_graph());
  if (!proto.SerializeToFileDescriptor(file.descriptor())) fail("{}: cannot write it: {}", path, std::strerror(errno));
  if (side_file) side_file->commit();
  file.commit();
}

}  // namespace burnish::importer
