#include "data/chat/expression_parser.h"

#include <algorithm>
#include <array>

namespace burnish::data::jinja {

const Token& ExpressionParser::take() {
  const Token& token = peek();
  line_ = token.line;
  if (rest_.size() > 1) rest_ = rest_.subspan(1);
  return token;
}

bool ExpressionParser::accept(std::string_view text) { return peek().text == text && take().text == text; }
bool ExpressionParser::accept(TokenKind kind) { return peek().kind == kind && take().kind == kind; }

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) unexpected(fmt::format("'{}'", text));
}

std::string ExpressionParser::expect_name() {
  if (peek().kind != TokenKind::Name) unexpected("a name");
  return take().text;
}

void ExpressionParser::unexpected(std::string_view wanted) const {
  line_ = peek().line;
  if (peek().text.empty()) fault("it lacks {}", wanted);
  fault("it has '{}' where {} should be", peek().text, wanted);
}

Node ExpressionParser::node(NodeKind kind, std::vector<Node> children, std::string name) const {
  constexpr int kTallest = 400;  // a long sum is a tall tree
  Node result{.kind = kind, .name = std::move(name), .children = std::move(children), .line = line_};
  for (const Node& child : result.children) result.height = std::max(result.height, child.height + 1);
  if (result.height > kTallest) fault("it nests too deeply");
  return result;
}

Node ExpressionParser::constant(Value value) const { return {.constant = std::move(value), .line = line_}; }

ExpressionParser::Nesting::Nesting(ExpressionParser& parser) : depth_(parser.depth_) {
  constexpr int kDeepest = 100;
  if (++depth_ > kDeepest) fault("it nests too deeply");
}

Node ExpressionParser::expressions(bool with_conditional) {
  const auto one = [&] { return with_conditional ? expression() : disjunction(); };
  Node first = one();
  if (peek().text != ",") return first;
  std::vector<Node> all = nodes(std::move(first));
  while (accept(",") && peek().kind != TokenKind::Close && peek().text != ")") all.push_back(one());
  return node(NodeKind::Tuple, std::move(all));
}

Node ExpressionParser::expression() {
  const Nesting nesting(*this);
  Node result = disjunction();
  while (accept("if")) {
    Node condition = disjunction();
    Node otherwise = accept("else") ? expression() : Node();
    result = node(NodeKind::Conditional, nodes(std::move(condition), std::move(result), std::move(otherwise)));
  }
  return result;
}

Node ExpressionParser::disjunction() {
  Node result = conjunction();
  while (accept("or")) result = node(NodeKind::Or, nodes(std::move(result), conjunction()));
  return result;
}

Node ExpressionParser::conjunction() {
  Node result = negation();
  while (accept("and")) result = node(NodeKind::And, nodes(std::move(result), negation()));
  return result;
}

Node ExpressionParser::negation() {
  if (!accept("not")) return comparison();
  const Nesting nesting(*this);
  return node(NodeKind::Not, nodes(negation()));
}

Node ExpressionParser::comparison() {
  constexpr auto kSigns = std::to_array<std::string_view>({"==", "!=", "<", "<=", ">", ">=", "in"});
  std::vector<Node> parts = nodes(arithmetic(0));
  while (std::ranges::count(kSigns, peek().text) > 0 || (peek().text == "not" && peek(1).text == "in")) {
    std::string sign = accept("not") ? "not " : "";
    sign += take().text;
    parts.push_back(node(NodeKind::Keyword, nodes(arithmetic(0)), sign));
  }
  return parts.size() == 1 ? std::move(parts[0]) : node(NodeKind::Comparison, std::move(parts));
}

Node ExpressionParser::arithmetic(size_t level) {
  using Signs = std::array<std::string_view, 4>;
  constexpr std::array<Signs, 4> kLevels{Signs{"+", "-"}, Signs{"~"}, Signs{"*", "/", "//", "%"}, Signs{"**"}};
  if (level == kLevels.size()) {
    Node result = unary();
    while (peek().text == "|" || peek().text == "is")
      result = accept("|") ? filtered(std::move(result)) : tested(std::move(result));
    return result;
  }
  Node result = arithmetic(level + 1);
  while (peek().kind == TokenKind::Sign && std::ranges::count(kLevels[level], peek().text) > 0) {
    const std::string sign = take().text;
    result = node(NodeKind::Operator, nodes(std::move(result), arithmetic(level + 1)), sign);
  }
  return result;
}

Node ExpressionParser::unary() {
  const Nesting nesting(*this);
  if (accept("-")) return node(NodeKind::Negative, nodes(unary()));
  return accept("+") ? unary() : with_suffixes(primary());
}

Node ExpressionParser::primary() {
  if (accept("true") || accept("True")) return constant(true);
  if (accept("false") || accept("False")) return constant(false);
  if (accept("none") || accept("None")) return constant(Value::none());
  if (peek().kind == TokenKind::Name) return node(NodeKind::Variable, {}, take().text);
  if (peek().kind != TokenKind::Constant) return bracketed();
  if (!peek().value.is_text()) return constant(take().value);
  std::string text;
  while (peek().kind == TokenKind::Constant && peek().value.is_text()) text += take().value.text();
  return constant(std::move(text));
}

Node ExpressionParser::bracketed() {
  if (accept("(")) {
    Node inner = peek().text == ")" ? node(NodeKind::Tuple) : expressions();
    expect(")");
    return inner;
  }
  if (peek().text != "[" && peek().text != "{") unexpected("a value");
  const bool is_dict = take().text == "{";
  const std::string_view close = is_dict ? "}" : "]";
  std::vector<Node> elements;
  while (!accept(close)) {
    elements.push_back(expression());
    if (is_dict) {
      expect(":");
      elements.push_back(expression());
    }
    if (peek().text != close) expect(",");
  }
  return node(is_dict ? NodeKind::Dict : NodeKind::List, std::move(elements));
}

Node ExpressionParser::with_suffixes(Node subject) {
  while (true) {
    if (accept(".")) {
      subject = peek().kind == TokenKind::Constant
                    ? node(NodeKind::Item, nodes(std::move(subject), constant(take().value)))
                    : node(NodeKind::Attribute, nodes(std::move(subject)), expect_name());
    } else if (accept("[")) {
      subject = subscript(std::move(subject));
    } else if (peek().text == "(") {
      subject = node(NodeKind::Call, with_arguments(std::move(subject)));
    } else {
      return subject;
    }
  }
}

Node ExpressionParser::subscript(Node object) {
  const auto bound = [&] { return peek().text == ":" || peek().text == "]" ? constant(Value::none()) : expression(); };
  if (peek().text == "]") unexpected("a value");
  std::vector<Node> parts = nodes(std::move(object), bound());
  const bool is_slice = peek().text == ":";
  while (is_slice && parts.size() < 4) parts.push_back(accept(":") ? bound() : constant(Value::none()));
  expect("]");
  return node(is_slice ? NodeKind::Slice : NodeKind::Item, std::move(parts));
}

std::vector<Node> ExpressionParser::with_arguments(Node first) {
  std::vector<Node> all = nodes(std::move(first));
  if (!accept("(")) return all;
  while (!accept(")")) {
    if (peek().text == "*" || peek().text == "**") unsupported("arguments that are unpacked with " + peek().text);
    if (peek().kind == TokenKind::Name && peek(1).text == "=") {
      const std::string name = take().text;
      take();
      all.push_back(node(NodeKind::Keyword, nodes(expression()), name));
    } else {
      all.push_back(expression());
    }
    if (peek().text != ")") expect(",");
  }
  return all;
}

Node ExpressionParser::filtered(Node subject) {
  const std::string name = expect_name();
  return node(NodeKind::Filter, with_arguments(std::move(subject)), name);
}

// A test's one argument needs no brackets.
Node ExpressionParser::tested(Node subject) {
  expect("is");
  const bool is_negated = accept("not");
  const std::string name = expect_name();
  const Token& next = peek();
  const bool is_bare = next.kind == TokenKind::Constant || next.text == "[" || next.text == "{" ||
                       (next.kind == TokenKind::Name && next.text != "else" && next.text != "or" && next.text != "and");
  Node test =
      node(NodeKind::Test,
           is_bare ? nodes(std::move(subject), with_suffixes(primary())) : with_arguments(std::move(subject)), name);
  return is_negated ? node(NodeKind::Not, nodes(std::move(test))) : std::move(test);
}

}  // namespace burnish::data::jinja
