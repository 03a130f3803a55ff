// Changes one field of a model at a time, since changing its bytes seldom leaves a message that parses.
#include <google/protobuf/reflection.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <cmath>
#include <random>

#include "burnish/error.h"
#include "onnx/description.h"
#include "onnx/registry.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace burnish::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Small, or too large to allocate: what lies between would only be slow.
constexpr auto kIntegers = std::to_array<int64_t>({0,
                                                   0,
                                                   1,
                                                   1,
                                                   2,
                                                   2,
                                                   3,
                                                   4,
                                                   5,
                                                   6,
                                                   7,
                                                   9,
                                                   10,
                                                   11,
                                                   13,
                                                   16,
                                                   22,
                                                   65,
                                                   -1,
                                                   -1,
                                                   -2,
                                                   -3,
                                                   (1 << 30) - 1,
                                                   INT32_MAX,
                                                   INT32_MIN,
                                                   1LL << 32,
                                                   1LL << 55,
                                                   INT64_MAX,
                                                   INT64_MIN});
constexpr auto kFloats = std::to_array<float>({0, 1, -1, 0.5F, 2.5F, 1e-30F, 1e9F, 1e30F, -1e30F, INFINITY, NAN});

class Mutator {
 public:
  Mutator(::onnx::ModelProto& model, unsigned seed) : random_(seed) { survey(model); }

  void mutate() {
    if (fields_.empty()) return;
    const auto [message, field] = one_of(fields_);
    if (auto* node = dynamic_cast<::onnx::NodeProto*>(message); node != nullptr && field->name() == "op_type")
      return replace_operator(*node);
    if (chance(field->is_repeated() ? 3 : 20)) {
      rearrange(*message, field);
    } else {
      change(*message, field);
    }
    if (auto* tensor = dynamic_cast<::onnx::TensorProto*>(message); tensor != nullptr && !chance(10)) fit_data(*tensor);
  }

 private:
  bool chance(size_t one_in) { return random_() % one_in == 0; }

  template <class List>
  typename List::value_type one_of(const List& list) {
    return *std::next(list.begin(), static_cast<int64_t>(random_() % list.size()));
  }

  void survey(Message& message) {
    const auto* reflection = message.GetReflection();
    std::vector<const FieldDescriptor*> present;
    reflection->ListFields(message, &present);
    for (const FieldDescriptor* field : present) {
      const bool is_message = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
      const bool is_text = field->cpp_type() == FieldDescriptor::CPPTYPE_STRING && field->name() != "raw_data";
      // Most changes to the others only break the wiring.
      fields_.insert(fields_.end(), is_message || is_text ? 1 : 4, {&message, field});
      for (int i = 0; field->is_repeated() && i < reflection->FieldSize(message, field); ++i) {
        if (is_message) survey(*reflection->MutableRepeatedMessage(&message, field, i));
        if (is_text) texts_.push_back(reflection->GetRepeatedString(message, field, i));
      }
      if (is_message && !field->is_repeated()) survey(*reflection->MutableMessage(&message, field));
    }
  }

  void replace_operator(::onnx::NodeProto& node) {
    const std::string name = one_of(importer::registry().operators()).first;
    const size_t dot = name.rfind('.');
    node.set_domain(dot == std::string::npos ? "" : name.substr(0, dot));
    node.set_op_type(name.substr(dot + 1));
  }

  // Removes an element, or repeats one.
  void rearrange(Message& message, const FieldDescriptor* field) {
    const auto* reflection = message.GetReflection();
    if (!field->is_repeated()) return reflection->ClearField(&message, field);
    const int size = reflection->FieldSize(message, field);
    const int place = static_cast<int>(random_() % size);
    if (chance(2)) {
      reflection->SwapElements(&message, field, place, size - 1);
      reflection->RemoveLast(&message, field);
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
      reflection->AddMessage(&message, field)->CopyFrom(reflection->GetRepeatedMessage(message, field, place));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      reflection->AddString(&message, field, one_of(texts_));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64) {
      reflection->AddInt64(&message, field, one_of(kIntegers));
    }
  }

  void change(Message& message, const FieldDescriptor* field) {
    const auto* reflection = message.GetReflection();
    const int place = field->is_repeated() ? static_cast<int>(random_() % reflection->FieldSize(message, field)) : -1;
    const auto set = [&]<class Value>(auto set_lone, Value value) {
      if (place < 0) return (reflection->*set_lone)(&message, field, value);
      reflection->GetMutableRepeatedFieldRef<Value>(&message, field).Set(place, value);
    };
    using google::protobuf::Reflection;
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64) set(&Reflection::SetInt64, one_of(kIntegers));
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32)
      set(&Reflection::SetInt32, static_cast<int32_t>(random_() % 28));
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_FLOAT) set(&Reflection::SetFloat, one_of(kFloats));
    if (field->cpp_type() != FieldDescriptor::CPPTYPE_STRING) return;
    if (place >= 0) return reflection->SetRepeatedString(&message, field, place, one_of(texts_));
    const std::string text = reflection->GetString(message, field);
    reflection->SetString(&message, field,
                          field->name() == "raw_data" ? with_other_number(text) : with_other_bytes(text));
  }

  std::string with_other_number(std::string data) {
    const auto put = [&](auto number) {
      if (data.size() < sizeof number) return;
      std::memcpy(&data[random_() % (data.size() / sizeof number) * sizeof number], &number, sizeof number);
    };
    chance(3) ? put(one_of(kFloats)) : put(one_of(kIntegers));
    return data;
  }

  static std::string with_other_bytes(std::string text) {
    const size_t size = text.size();
    text.resize(size + 32);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
    return text;
  }

  // Gives a small tensor as many bytes as its type now asks for.
  static void fit_data(::onnx::TensorProto& tensor) try {
    constexpr size_t kMostBytes = 1024;
    const Type type{importer::dtype_from_onnx(tensor.data_type()), {tensor.dims().begin(), tensor.dims().end()}};
    if (tensor.has_raw_data() && type.bytes() <= kMostBytes)
      tensor.mutable_raw_data()->resize(ceil_div(type.size() * bits_of(type.dtype), 8));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the reader is to refuse it too
  }

  std::mt19937_64 random_;
  std::vector<std::pair<Message*, const FieldDescriptor*>> fields_;
  std::vector<std::string> texts_{""};
};

}  // namespace
}  // namespace burnish::fuzz

extern "C" [[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most,
                                                                         unsigned seed) {
  onnx::ModelProto model;
  if (seed % 8 == 0 || !model.ParseFromArray(data, static_cast<int>(size))) return LLVMFuzzerMutate(data, size, most);
  burnish::fuzz::Mutator(model, seed).mutate();
  const size_t changed = model.ByteSizeLong();
  return changed <= most && model.SerializeToArray(data, static_cast<int>(changed)) ? changed : size;
}
