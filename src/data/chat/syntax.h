#pragma once

#include "data/chat/value.h"

namespace burnish::data::jinja {

/// Beside each are its children, and what its name is.
enum class NodeKind {
  Constant,
  Variable,  // the name
  List,
  Tuple,
  Dict,       // keys and values in turn
  Attribute,  // the object; the name
  Item,       // the object and the key
  Slice,      // the object, the start, the stop and the step
  Call,       // the function and the arguments
  Filter,     // the subject and the arguments; the name
  Test,       // the same
  Keyword,    // the value, of a named argument or of a parameter's default; the name
  Not,
  Negative,
  And,
  Or,
  Operator,     // the two operands; the sign
  Comparison,   // the first operand, and a Keyword for each sign and its operand
  Conditional,  // the condition and the two results

  Block,
  Print,
  If,       // conditions and blocks in turn, and perhaps a last block
  For,      // the target, the elements, the condition, the body, and the else block
  Set,      // the target and the value
  Capture,  // a block, whose text is the value
  Macro,    // a Keyword for each parameter, and the body; the name
  Break,
  Continue,
};

struct Node {
  NodeKind kind = NodeKind::Constant;
  std::string name;
  std::vector<Node> children;
  Value constant;
  int line = 0, height = 0;
};

/// Rejects a template that is malformed or has a tag that is not supported, with `place` and the line.
Node parse(std::string_view source, const std::string& place);

[[noreturn]] void reject_template(const std::string& place, int line, const Fault& cause);

}  // namespace burnish::data::jinja
