#include <cctype>

#include "onnx/operators/common.h"

namespace burnish::importer {
namespace {

// A letter's code. The axes of an ellipsis are -1, -2, ... from its end.
using Labels = Axes;

bool has(const Labels& labels, int64_t label) { return std::ranges::find(labels, label) != labels.end(); }

Labels operator+(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Term {
  Value value;
  Labels labels;

  int64_t axis_of(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }

  Shape lengths_of(Labels some) const {
    for (int64_t& label : some) label = value.dim(axis_of(label));
    return some;
  }

  Value arranged(Labels order) const {
    for (int64_t& label : order) label = axis_of(label);
    return transpose(value, order);
  }
};

Labels parse(std::string_view text, int64_t ellipsis_rank) {
  Labels labels;
  for (bool seen_ellipsis = false; !text.empty();) {
    if (text.starts_with("...") && !seen_ellipsis) {
      for (int64_t label = -ellipsis_rank; label < 0; ++label) labels.push_back(label);
      seen_ellipsis = true;
      text.remove_prefix(3);
    } else if (std::isalpha(static_cast<unsigned char>(text.front())) != 0) {
      labels.push_back(text.front());
      text.remove_prefix(1);
    } else {
      reject("the equation makes no sense at '{}'", text);
    }
  }
  return labels;
}

// A repeated label takes the diagonal.
Term without_repeats(Term term) {
  for (int64_t later = std::ssize(term.labels) - 1; later > 0; --later) {
    const int64_t first = term.axis_of(term.labels[later]);
    if (first == later) continue;
    const int64_t length = term.value.dim(first);
    if (term.value.dim(later) != length) reject("a repeated label names axes of different lengths");
    Shape joined = term.value.shape();
    joined.erase(joined.begin() + later);
    joined[first] = length * length;
    term.value = slice(reshape(move_axis(term.value, later, first), joined), first, 0, length, length + 1);
    term.labels.erase(term.labels.begin() + later);
  }
  return term;
}

Term summed_down_to(const Term& term, const Labels& needed) {
  Axes summed;
  Labels kept;
  for (const int64_t label : term.labels) {
    if (has(needed, label)) {
      kept.push_back(label);
    } else {
      summed.push_back(term.axis_of(label));
    }
  }
  return {sum(term.value, summed), kept};
}

// One batched matrix product.
Term contract(const Term& first, const Term& second, const Labels& needed) {
  const Term a = summed_down_to(first, needed + second.labels);
  const Term b = summed_down_to(second, needed + first.labels);
  Labels batch, rows, inner, columns;
  for (const int64_t label : a.labels)
    (!has(b.labels, label) ? rows : has(needed, label) ? batch : inner).push_back(label);
  std::ranges::copy_if(b.labels, std::back_inserter(columns), [&](int64_t label) { return !has(a.labels, label); });
  const Shape batch_shape = broadcast_shapes(a.lengths_of(batch), b.lengths_of(batch));
  const Shape inner_shape = broadcast_shapes(a.lengths_of(inner), b.lengths_of(inner));
  const auto as_matrices = [&](const Value& x, const Shape& down, const Shape& across) {
    return reshape(broadcast_to(x, batch_shape + down + across),
                   batch_shape + Shape{element_count(down), element_count(across)});
  };
  const Value left = as_matrices(a.arranged(batch + rows + inner), a.lengths_of(rows), inner_shape);
  const Value right = as_matrices(b.arranged(batch + inner + columns), inner_shape, b.lengths_of(columns));
  const Value product = inner.empty() ? left * right : matmul(left, right);
  return {reshape(product, batch_shape + a.lengths_of(rows) + b.lengths_of(columns)), batch + rows + columns};
}

Value einsum(const Call& n) {
  std::string equation = n.get_string("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow) + ',';
  if (std::ranges::count(operands, ',') != static_cast<int64_t>(n.input_count())) {
    reject("the equation '{}' does not have {} operands", equation, n.input_count());
  }
  std::vector<Term> terms;
  Labels all;
  int64_t ellipsis_rank = 0;
  for (size_t start = 0; start < operands.size();) {
    const std::string text = operands.substr(start, operands.find(',', start) - start);
    const Value& x = n[terms.size()];
    const int64_t unnamed = x.rank() - std::ssize(parse(text, 0));
    const Labels labels = parse(text, unnamed);
    if (std::ssize(labels) != x.rank()) reject("'{}' does not name the axes of {}", text, to_string(x.shape()));
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    all = all + labels;
    terms.push_back(without_repeats({x, labels}));
    start += text.size() + 1;
  }

  Labels output = parse(arrow == std::string::npos ? "..." : equation.substr(arrow + 2), ellipsis_rank);
  for (int64_t letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) output.push_back(letter);
  }
  for (const int64_t label : output) {
    if (!has(all, label) || std::ranges::count(output, label) > 1) {
      reject("the result of '{}' repeats a label, or has one that no operand has", equation);
    }
  }
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    Labels needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed = needed + terms[later].labels;
    result = contract(result, terms[i], needed);
  }
  return summed_down_to(result, output).arranged(output);
}

}  // namespace

void add_einsum(Registry& registry) { registry.add("Einsum", einsum, {kWeights}).takes("equation"); }

}  // namespace burnish::importer
