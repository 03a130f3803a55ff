#pragma once

#include <span>

#include "data/chat/lexer.h"
#include "data/chat/syntax.h"

namespace burnish::data::jinja {

/// Reads expressions from tokens, with Jinja's precedence. The parser of statements builds on it.
class ExpressionParser {
 protected:
  /// The last token is the End. `line` follows the work, for a Fault.
  ExpressionParser(std::span<const Token> tokens, int& line) : rest_(tokens), line_(line) {}

  const Token& peek(size_t ahead = 0) const { return rest_[std::min(ahead, rest_.size() - 1)]; }
  const Token& take();
  bool accept(std::string_view text);
  bool accept(TokenKind kind);
  void expect(std::string_view text);
  std::string expect_name();
  [[noreturn]] void unexpected(std::string_view wanted) const;

  Node node(NodeKind kind, std::vector<Node> children = {}, std::string name = {}) const;
  Node constant(Value value) const;

  /// A list of children, which are moved and not copied.
  template <class... Nodes>
  static std::vector<Node> nodes(Nodes... each) {
    std::vector<Node> all;
    (all.push_back(std::move(each)), ...);
    return all;
  }

  /// Counts the depth of the parser's own calls while it lives.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  Node expression();
  Node disjunction();

  /// One, or several with commas between, which are a tuple.
  Node expressions(bool with_conditional = true);

  Node filtered(Node subject);

 private:
  Node conjunction();
  Node negation();
  Node comparison();
  Node arithmetic(size_t level);
  Node unary();
  Node primary();
  Node bracketed();
  Node with_suffixes(Node subject);
  Node subscript(Node object);
  Node tested(Node subject);
  std::vector<Node> with_arguments(Node first);

  std::span<const Token> rest_;
  int& line_;
  int depth_ = 0;
};

}  // namespace burnish::data::jinja
