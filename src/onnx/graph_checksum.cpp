#include "onnx/graph_checksum.h"

#include <bit>

namespace burnish::importer {
namespace {

class Checksum {
 public:
  uint64_t value() const { return value_; }

  void add(const GraphDef& graph) {
    for (const NodeDef& node : graph.nodes) {
      if (node.op == "Constant") continue;  // which of them count as weights could change
      add(node.qualified_op());
      for (const Name& name : node.inputs) add(name.text);
      for (const Name& name : node.outputs) add(name.text);
      for (const Attribute& attribute : node.attributes)
        std::visit([&](const auto& value) { add(value); }, attribute.value);
    }
  }

 private:
  void add(int64_t number) { value_ = (value_ ^ static_cast<uint64_t>(number)) * 0x100000001b3; }
  void add(double number) { add(std::bit_cast<int64_t>(number)); }
  void add(const GraphPtr& graph) { add(*graph); }
  void add(std::monostate) {}
  void add(const Array&) {}
  void add(const AttributeReference&) {}

  void add(const std::string& text) {
    for (const unsigned char byte : text) add(int64_t{byte});
    add(int64_t{0});
  }

  template <class Element>
  void add(const std::vector<Element>& list) {
    for (const Element& element : list) add(element);
  }

  uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace

uint64_t checksum_of(const GraphDef& graph) {
  Checksum checksum;
  checksum.add(graph);
  return checksum.value();
}

}  // namespace burnish::importer
