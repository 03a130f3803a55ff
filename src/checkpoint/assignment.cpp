#include "checkpoint/assignment.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "checkpoint/folder.h"
#include "core/errors.h"
#include "core/layout.h"

namespace burnish::checkpoint {
namespace {

using Need = Destination::Need;

struct Part {
  std::string whole;
  size_t number = 0;
};

// "table/part_2" is part 2 of "table".
std::optional<Part> as_part(const std::string& name) {
  constexpr std::string_view kMark = "/part_";
  const size_t mark = name.rfind(kMark);
  if (mark == std::string::npos) return std::nullopt;
  Part part{name.substr(0, mark)};
  const auto [end, error] = std::from_chars(name.data() + mark + kMark.size(), name.data() + name.size(), part.number);
  return error == std::errc() && *end == '\0' ? std::optional(part) : std::nullopt;
}

bool is_scope(const std::string& name) { return name.ends_with('/') || name.ends_with('.'); }
std::string prefix_of(const std::string& scope) { return scope == "/" ? "" : scope; }

bool is_permutation_for(const Axes& order, int64_t rank) { return std::ranges::is_permutation(order, all_axes(rank)); }

// What to do about a tensor that does not fit.
std::string advice_for(const Type& found, const Type& wanted) {
  if (found.shape == wanted.shape) {
    return is_float(found.dtype) && wanted.dtype == DType::Float32
               ? " (nothing is cast; `burnish checkpoint export --float32` converts a checkpoint)"
               : " (nothing is cast)";
  }
  return std::ranges::is_permutation(found.shape, wanted.shape) ? " (a map entry can permute its axes)" : "";
}

// What the map says about one destination. A later entry replaces it.
struct Choice {
  std::string name;  // in the checkpoint
  Axes permutation;
};

class Resolver {
 public:
  Resolver(const Source& source, const std::vector<Destination>& destinations)
      : source_(source), destinations_(destinations), choices_(destinations.size()) {
    for (size_t i = 0; i < destinations.size(); ++i) {
      positions_[destinations[i].name] = i;
      if (const auto part = as_part(destinations[i].name)) parts_[part->whole][part->number] = i;
    }
    for (size_t i = 0; i < destinations.size(); ++i) {
      if (!destinations[i].alias.empty()) positions_.try_emplace(destinations[i].alias, i);
    }
  }

  void match_equal_names() {
    if (choose_in_scope("", "", {}, false) == 0) {
      faults_.push_back(fmt::format("none of its names{} is one of the model's{}; give a map", example(source_name()),
                                    example(destinations_.empty() ? "" : destinations_[0].name)));
    }
  }

  void apply(const Assignment& entry) {
    const std::string text = fmt::format("{}={}", entry.from, fmt::join(entry.to, ","));
    if (entry.from.empty() || entry.to.empty()) {
      faults_.push_back(fmt::format("{}: an entry needs a name on each side", text));
    } else if (!is_permutation_for(entry.permutation, std::ssize(entry.permutation))) {
      faults_.push_back(fmt::format("{}: {} is no order of axes", text, to_string(entry.permutation)));
    } else if (!is_scope(entry.from) || source_.arrays.contains(entry.from)) {
      apply_to_names(entry, text);
    } else if (entry.to.size() != 1 || !is_scope(entry.to[0])) {
      faults_.push_back(fmt::format("{}: a scope maps to a scope, which ends with '/' or '.'", text));
    } else if (choose_in_scope(prefix_of(entry.from), prefix_of(entry.to[0]), entry.permutation, true) == 0) {
      faults_.push_back(fmt::format("{}: this matches nothing in the model", text));
    }
  }

  Resolved finish() && {
    Resolved resolved{Arrays(destinations_.size()), {.source = source_.path, .warnings = source_.warnings}};
    std::set<std::string> used;
    for (size_t i = 0; i < destinations_.size(); ++i) {
      if (choices_[i]) resolved.values[i] = value_for(i, *choices_[i]);
      if (resolved.values[i]) {
        const std::string& name = *used.insert(source_.find(choices_[i]->name)->first).first;
        resolved.report.loaded.push_back({name, destinations_[i].name});
      } else if (destinations_[i].need != Need::IfNamed) {
        resolved.report.not_loaded.push_back(destinations_[i].name);
      }
    }
    find_folded_norms(resolved.values, used);
    if (!faults_.empty()) {
      reject("{}: nothing was loaded from it; `burnish checkpoint list` shows what it holds\n  {}", source_.path,
             fmt::join(faults_, "\n  "));
    }
    for (const auto& [name, array] : source_.arrays) {
      if (!used.contains(name) && !name.starts_with(kStatePrefix)) resolved.report.unused.push_back(name);
    }
    return resolved;
  }

 private:
  static std::string example(const std::string& name) { return name.empty() ? "" : " (such as '" + name + "')"; }
  std::string source_name() const { return source_.arrays.empty() ? "" : source_.arrays.begin()->first; }

  // An exporter folds a batch norm into the convolution before it. The module's own filters would undo half of that.
  void find_folded_norms(const Arrays& values, const std::set<std::string>& used) {
    for (size_t i = 0; i < destinations_.size() && !source_.is_onnx; ++i) {
      const Destination& filters = destinations_[i];
      if (!values[i] || !filters.bias) continue;
      const std::string& source_name = source_.find(choices_[i]->name)->first;
      const std::string module = source_name.substr(0, source_name.find_last_of("./") + 1);
      const std::string parent =
          module.substr(0, module.find_last_of("./", module.size() - std::min<size_t>(module.size(), 2)) + 1);
      for (auto entry = source_.arrays.lower_bound(parent);
           entry != source_.arrays.end() && entry->first.starts_with(parent); ++entry) {
        const auto& [name, array] = *entry;
        const bool is_variance =
            name.find("running_var") != std::string::npos || name.find("moving_variance") != std::string::npos;
        if (!is_variance || used.contains(name) || array.shape() != destinations_[*filters.bias].type.shape ||
            has_statistics(array.shape()))
          continue;
        faults_.push_back(
            fmt::format("the model has no place for '{}': its export folded that BatchNorm into the convolution '{}', "
                        "which '{}' would undo; "
                        "export the checkpoint's model to ONNX, and start from that file",
                        name, filters.name, source_name));
        return;
      }
    }
  }

  bool has_statistics(const Shape& shape) const {
    return std::ranges::any_of(destinations_, [&](const Destination& other) {
      return other.need == Need::Optional && other.type.shape == shape;
    });
  }

  void apply_to_names(const Assignment& entry, const std::string& text) {
    const size_t earlier_faults = faults_.size();
    if (source_.find(entry.from) == nullptr) {
      faults_.push_back(fmt::format("{}: the checkpoint has no '{}'{}", text, entry.from,
                                    is_scope(entry.to[0]) ? "; a scope ends with '/' or '.'" : ""));
    }
    std::vector<size_t> chosen;
    std::set<std::string> wholes;
    for (const std::string& name : entry.to) {
      if (positions_.contains(name)) {
        chosen.push_back(positions_.at(name));
      } else if (parts_.contains(name)) {
        for (const auto& [number, position] : parts_.at(name)) chosen.push_back(position);
      } else {
        faults_.push_back(fmt::format("{}: the model has no '{}'", text, name));
      }
      wholes.insert(as_part(name).value_or(Part{name}).whole);
    }
    if (wholes.size() > 1) faults_.push_back(fmt::format("{}: these are not parts of one variable", text));
    if (faults_.size() > earlier_faults) return;
    for (const size_t position : chosen) choices_[position] = Choice{entry.from, entry.permutation};
  }

  // The names in the checkpoint that a destination under the prefix `to` may load, the likeliest first.
  static std::vector<std::string> candidates(const Destination& destination, const std::string& from,
                                             const std::string& to) {
    std::vector<std::string> names;
    const std::string whole = as_part(destination.name).value_or(Part{}).whole;
    for (const std::string& name : {destination.name, destination.alias, whole}) {
      if (!name.empty() && name.starts_with(to)) names.push_back(from + name.substr(to.size()));
    }
    return names;
  }

  // Gives how many destinations it covers. The permutation is for the tensors of its rank.
  int choose_in_scope(const std::string& from, const std::string& to, const Axes& permutation, bool needs_all) {
    int covered = 0;
    for (size_t i = 0; i < destinations_.size(); ++i) {
      const Destination& destination = destinations_[i];
      const std::vector<std::string> names = candidates(destination, from, to);
      if (names.empty() || destination.need == Need::IfNamed) continue;
      const auto found = std::ranges::find_if(names, [&](const auto& name) { return source_.find(name) != nullptr; });
      if (found == names.end() && !(needs_all && destination.need == Need::Required)) continue;
      choices_[i] = Choice{found == names.end() ? names.back() : *found,
                           std::ssize(permutation) == destination.type.rank() ? permutation : Axes{}};
      ++covered;
    }
    return covered;
  }

  // Where a part lies in `whole`: the parts are numbered from zero along one axis, and fill it.
  std::optional<Axes> start_of_part(size_t position, const Shape& whole) const {
    const auto part = as_part(destinations_[position].name);
    if (!part || parts_.at(part->whole).rbegin()->first + 1 != parts_.at(part->whole).size()) return std::nullopt;
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      Axes start(whole.size());
      int64_t end = 0;
      bool fits = true;
      for (const auto& [number, sibling] : parts_.at(part->whole)) {
        Shape shape = destinations_[sibling].type.shape;
        if (shape.size() != whole.size()) return std::nullopt;
        if (sibling == position) start[axis] = end;
        end += std::exchange(shape[axis], whole[axis]);
        fits = fits && shape == whole;
      }
      if (fits && end == whole[axis]) return start;
    }
    return std::nullopt;
  }

  Array value_for(size_t position, Choice choice) {
    const Destination& destination = destinations_[position];
    const auto* found = source_.find(choice.name);
    if (found == nullptr) {
      faults_.push_back(fmt::format("the checkpoint has no '{}' for '{}'", choice.name, destination.name));
      return {};
    }
    const auto& [name, array] = *found;
    const bool is_modules_weight =
        !source_.is_onnx && name != destination.name && name.ends_with("weight") && array.rank() == 2;
    if (choice.permutation.empty() && destination.is_transposed_linear && is_modules_weight)
      choice.permutation = {1, 0};
    Layout layout = Layout::dense(array.shape());
    if (!choice.permutation.empty() && !is_permutation_for(choice.permutation, array.rank())) {
      faults_.push_back(fmt::format("'{}' is {}, so its axes cannot be put in the order {}", name,
                                    to_string(array.type()), to_string(choice.permutation)));
      return {};
    }
    if (!choice.permutation.empty()) layout = layout.transposed(choice.permutation);
    const Type given{array.dtype(), layout.shape};
    if (const auto start = start_of_part(position, layout.shape)) {
      layout = layout.sliced(*start, Axes(start->size(), 1), destination.type.shape);
    }
    if (Type{array.dtype(), layout.shape} != destination.type) {
      faults_.push_back(fmt::format("'{}' is {}{}, but '{}' is {}{}", name, to_string(given),
                                    choice.permutation.empty() ? "" : " once permuted", destination.name,
                                    to_string(destination.type), advice_for(given, destination.type)));
      return {};
    }
    Array value = Array::uninitialized(destination.type);
    StridedCopy(Layout::dense(layout.shape), layout, size_of(array.dtype()))(value.data(), array.data());
    // Kernels count on a bool being 0 or 1.
    if (value.dtype() == DType::Bool)
      return Array({DType::UInt8, value.shape()}, value.storage()).converted(DType::Bool);
    return value;
  }

  const Source& source_;
  const std::vector<Destination>& destinations_;
  std::map<std::string, size_t> positions_;                // by name or alias
  std::map<std::string, std::map<size_t, size_t>> parts_;  // by the whole's name, and then by number
  std::vector<std::optional<Choice>> choices_;
  std::vector<std::string> faults_;
};

}  // namespace

Resolved resolve(const Source& source, const std::vector<Destination>& destinations, AssignmentMap map) {
  Resolver resolver(source, destinations);
  if (map.empty()) resolver.match_equal_names();
  std::ranges::stable_sort(map, {}, &Assignment::from);
  for (const Assignment& entry : map) resolver.apply(entry);
  return std::move(resolver).finish();
}

}  // namespace burnish::checkpoint
