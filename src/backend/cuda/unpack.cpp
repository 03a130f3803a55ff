#include "backend/cuda/device_ops.h"
#include "backend/cuda/kernels.h"
#include "graph/builder.h"

// A thread follows one element of the result back through the body, to the packed bytes and the scales.
namespace burnish::cuda {
namespace {

class Unpacker {
 public:
  Unpacker(Program& program, const KernelRequest& request, const ir::Graph& body)
      : program_(program), request_(request), body_(body) {}

  void add() {
    for (size_t i = 0; i < body_.inputs.size(); ++i)
      code_.reads(fmt::format("p{}", i), stored_type(request_.inputs[i].dtype), input(i));
    writes_output(code_, "y", request_);
    const std::string result = element(body_.outputs[0], "i");
    program_.add(code_.for_each(request_.outputs[0].size(), text_ + "  y[i] = " + result + ";"));
  }

 private:
  std::string fresh(char letter) { return letter + std::to_string(names_++); }

  std::string define(const std::string& type, const std::string& value) {
    const std::string name = fresh('v');
    text_ += fmt::format("  const {} {} = {};\n", type, name, value);
    return name;
  }

  std::string number(int64_t value, void (Code::*declare)(const std::string&, int64_t) = &Code::number) {
    const std::string name = fresh('n');
    (code_.*declare)(name, value);
    return name;
  }
  std::string divisor(int64_t value) { return number(value, &Code::divisor); }

  // The name of the element of `x` at the flat position `at`.
  std::string element(const ir::Value& x, const std::string& at) {
    auto& known = elements_[x];
    if (!known.contains(at)) known[at] = define(value_type(x.dtype()), expression(x, at));
    return known[at];
  }

  std::string expression(const ir::Value& x, const std::string& at) {
    if (const auto leaf = std::ranges::find(body_.inputs, x); leaf != body_.inputs.end())
      return loaded(x.dtype(), fmt::format("p{}[{}]", leaf - body_.inputs.begin(), at));
    const ir::Value& source = x.input(0);
    if (const auto* view = x.made_by<ir::View>())
      return element(source, located(*view->layout(Layout::dense(source.shape())), at));
    if (const auto* lookup = x.made_by<ir::Gather>()) return gathered(source, x.input(1), lookup->axis, at);
    if (x.made_by<ir::Convert>() != nullptr) return converted(source.dtype(), x.dtype(), element(source, at));
    if (x.made_by<Nibbles>() != nullptr) {
      const std::string byte = element(source, define("int", at + " / 2"));
      return fmt::format("({})({} << (4 - {} % 2 * 4)) >> 4", stored_type(x.dtype()), byte, at);
    }
    std::vector<std::string> operands;
    for (const ir::Value& operand : x.node()->inputs()) operands.push_back(element(operand, at));
    return applied(x.made_by<ir::Elementwise>()->fn, x.node()->inputs().back().dtype(), operands);
  }

  std::string located(const Layout& layout, const std::string& at) {
    if (layout.is_dense() && layout.offset == 0) return at;
    std::vector<Layout> merged{layout};
    coalesce(merged);
    std::string position = number(layout.offset);
    std::string rest = at;
    for (size_t axis = merged[0].shape.size() - 1; axis > 0; --axis) {
      const std::string length = divisor(merged[0].shape[axis]);
      if (merged[0].strides[axis] != 0)
        position += fmt::format(" + {} % {} * {}", rest, length, number(merged[0].strides[axis]));
      rest = define("int", fmt::format("{} / {}", rest, length));
    }
    return define("int", fmt::format("{} + {} * {}", position, rest, number(merged[0].strides[0])));
  }

  std::string gathered(const ir::Value& table, const ir::Value& indices, int64_t axis, const std::string& at) {
    const std::string inner = divisor(element_count(table.shape(), axis + 1, table.rank()));
    const std::string count = divisor(indices.size());
    const std::string length = number(table.dim(axis));
    const std::string slice = define("int", fmt::format("{} / {}", at, inner));
    const std::string given = element(indices, define("int", fmt::format("{} % {}", slice, count)));
    const std::string site = fresh('_');
    program_.checks_indices(code_, table.dim(axis), site);
    const std::string index =
        define("int", fmt::format("larger((int)checked_index({0}, {1}, fault{2}, site{2}), 0)", given, length, site));
    return element(table, define("int", fmt::format("({} / {} * {} + {}) * {} + {} % {}", slice, count, length, index,
                                                    inner, at, inner)));
  }

  Program& program_;
  const KernelRequest& request_;
  const ir::Graph& body_;
  Code code_{"unpack"};
  std::string text_;
  int names_ = 0;
  std::unordered_map<ir::Value, std::unordered_map<std::string, std::string>> elements_;
};

}  // namespace

bool make_unpack(Program& program, const KernelRequest& request) {
  const auto is_dense = [](const OperandSpec& operand) { return operand.layout.is_dense(); };
  if (!std::all_of(request.inputs.begin(), request.inputs.end() - 1, is_dense)) return false;
  Unpacker(program, request, dynamic_cast<const Unpack&>(*request.op).body).add();
  return true;
}

}  // namespace burnish::cuda
