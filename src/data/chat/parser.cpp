#include <algorithm>
#include <utility>

#include "core/errors.h"
#include "data/chat/expression_parser.h"

namespace burnish::data::jinja {
namespace {

class Parser : ExpressionParser {
 public:
  Parser(std::span<const Token> tokens, int& line) : ExpressionParser(tokens, line) {}

  // It stops before the name of a tag among `ends`, or with none at the end of the template.
  Node block(std::initializer_list<std::string_view> ends) {
    const Nesting nesting(*this);
    std::vector<Node> statements;
    while (peek().kind != TokenKind::End) {
      if (peek().kind == TokenKind::Data) {
        statements.push_back(printed(constant(take().value)));
        continue;
      }
      const bool prints = take().kind == TokenKind::PrintStart;
      if (!prints && std::ranges::count(ends, peek().text) > 0) return node(NodeKind::Block, std::move(statements));
      statements.push_back(prints ? printed(expressions()) : statement(expect_name()));
      close();
    }
    if (!std::empty(ends)) unexpected(fmt::format("'{}'", ends.end()[-1]));
    return node(NodeKind::Block, std::move(statements));
  }

 private:
  Node printed(Node value) const { return node(NodeKind::Print, nodes(std::move(value))); }

  void close() {
    if (!accept(TokenKind::Close)) unexpected("the end of the tag");
  }

  // The rest of a tag, and what lies between it and the tag named `end`, up to that one's close.
  Node body(std::string_view end) {
    close();
    Node result = block({end});
    take();
    return result;
  }

  // One whose text is a value, which no loop around it can leave.
  Node separate_body(std::string_view end) {
    const int loops = std::exchange(loops_, 0);
    Node result = body(end);
    loops_ = loops;
    return result;
  }

  Node captured(std::string_view end) { return node(NodeKind::Capture, nodes(separate_body(end))); }

  Node statement(const std::string& tag) {
    if (tag == "if") return if_statement();
    if (tag == "for") return for_statement();
    if (tag == "set") return set_statement();
    if (tag == "macro") return macro();
    if (tag == "filter") return printed(filtered_body(filtered(Node()), "endfilter"));
    if (tag == "generation") return printed(captured("endgeneration"));  // Transformers' mark for an answer
    if (tag == "break" || tag == "continue") {
      if (loops_ == 0) fault("it has '{}' outside a loop", tag);
      return node(tag == "break" ? NodeKind::Break : NodeKind::Continue);
    }
    if (tag.starts_with("end") || tag == "else" || tag == "elif") fault("it has a stray '{}'", tag);
    unsupported(fmt::format("the tag '{}'", tag));
  }

  Node if_statement() {
    std::vector<Node> parts;
    do {
      parts.push_back(expressions(false));
      close();
      parts.push_back(block({"elif", "else", "endif"}));
    } while (accept("elif"));
    if (take().text == "else") parts.push_back(body("endif"));
    return node(NodeKind::If, std::move(parts));
  }

  Node target() {
    const Nesting nesting(*this);
    std::vector<Node> parts;
    do {
      if (accept("(")) {
        parts.push_back(target());
        expect(")");
        continue;
      }
      Node variable = node(NodeKind::Variable, {}, expect_name());
      parts.push_back(accept(".") ? node(NodeKind::Attribute, nodes(std::move(variable)), expect_name())
                                  : std::move(variable));
    } while (accept(","));
    return parts.size() == 1 ? std::move(parts[0]) : node(NodeKind::Tuple, std::move(parts));
  }

  Node for_statement() {
    std::vector<Node> parts = nodes(target());
    expect("in");
    parts.push_back(expressions(false));
    parts.push_back(accept("if") ? expression() : constant(true));
    if (accept("recursive")) unsupported("a recursive loop");
    close();
    ++loops_;
    parts.push_back(block({"else", "endfor"}));
    --loops_;
    parts.push_back(take().text == "else" ? body("endfor") : node(NodeKind::Block));
    return node(NodeKind::For, std::move(parts));
  }

  // The filters come before the body that is their subject.
  Node filtered_body(Node filters, std::string_view end) {
    while (accept("|")) filters = filtered(std::move(filters));
    Node text = captured(end);
    Node* subject = &filters;
    for (; subject->kind == NodeKind::Filter; subject = subject->children.data()) subject->height += text.height;
    *subject = std::move(text);
    return filters;
  }

  Node set_statement() {
    std::vector<Node> parts = nodes(target());
    parts.push_back(accept("=") ? expressions() : filtered_body(Node(), "endset"));
    return node(NodeKind::Set, std::move(parts));
  }

  Node macro() {
    const std::string name = expect_name();
    std::vector<Node> parts;
    expect("(");
    while (!accept(")")) {
      const std::string parameter = expect_name();
      parts.push_back(node(NodeKind::Keyword, nodes(accept("=") ? expression() : Node()), parameter));
      if (peek().text != ")") expect(",");
    }
    parts.push_back(separate_body("endmacro"));
    return node(NodeKind::Macro, std::move(parts), name);
  }

  int loops_ = 0;
};

}  // namespace

Node parse(std::string_view source, const std::string& place) {
  int line = 1;
  try {
    const std::vector<Token> tokens = tokens_of(source, line);
    return Parser(tokens, line).block({});
  } catch (const Fault& cause) {
    reject_template(place, line, cause);
  }
}

void reject_template(const std::string& place, int line, const Fault& cause) {
  reject("{}, line {} of the chat template: {}; correct the template, or apply it first and give plain text", place,
         line, cause.what());
}

}  // namespace burnish::data::jinja
