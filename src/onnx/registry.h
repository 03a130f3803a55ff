#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <type_traits>

#include "onnx/item.h"

namespace burnish::importer {

class Call;
struct NodeDef;

/// What a stored tensor is when it reaches one input of an operator. It decides whether the tensor trains.
struct Role {
  enum Kind : uint8_t {
    Data,       // trains, unless it is a scalar
    Operand,    // of arithmetic: trains, unless it is a scalar or looks like a mask
    Weight,     // trains
    Bias,       // trains, with no weight decay
    Statistic,  // does not train if it meets the model's data here, as in (x - mean) / deviation
    Setting,    // never trains
    Unread,     // only its shape or type matters, or no derivative passes
  };
  Kind kind;
  std::string_view noun;
};

inline constexpr Role kData{Role::Data, "input"};
inline constexpr Role kOperand{Role::Operand, "operand"};
inline constexpr Role kWeights{Role::Weight, "weights"};
inline constexpr Role kFilters{Role::Weight, "filters"};
inline constexpr Role kBias{Role::Bias, "bias"};
inline constexpr Role kScale{Role::Bias, "scale"};
inline constexpr Role kSetting{Role::Setting, "setting"};
inline constexpr Role kMask{Role::Setting, "mask"};
inline constexpr Role kRunningMean{Role::Setting, "running mean"};
inline constexpr Role kRunningVariance{Role::Setting, "running variance"};
inline constexpr Role kInitialState{Role::Statistic, "initial state"};
inline constexpr Role kUnread{Role::Unread, ""};

/// Builds a node's outputs: any plain function from a Call to a Value, Values or Items.
class Import {
 public:
  template <class Function>
  Import(Function function) {
    using Result = std::invoke_result_t<Function, const Call&>;
    if constexpr (std::is_same_v<Result, ir::Value>) {
      one_ = function;
    } else if constexpr (std::is_same_v<Result, ir::Values>) {
      several_ = function;
    } else {
      any_ = function;
    }
  }

  Items operator()(const Call& call) const;

 private:
  ir::Value (*one_)(const Call&) = nullptr;
  ir::Values (*several_)(const Call&) = nullptr;
  Items (*any_)(const Call&) = nullptr;
};

struct Operator {
  Import import;
  std::vector<Role> roles;
  std::string_view attributes;
  size_t most_inputs = SIZE_MAX;

  /// Names, between spaces, the attributes that it implements or that do not change its result.
  /// `name=value` is for one that it implements only at that value.
  Operator& takes(std::string_view names);

  /// For the operators of a domain that gains inputs without a new version.
  Operator& up_to_inputs(size_t count);

  /// Rejects, by name, whatever else the node has. To ignore that would give a wrong result.
  void require_implemented(const NodeDef& node) const;

  /// The last role goes for all further inputs.
  const Role& role(size_t position) const { return roles[std::min(position, roles.size() - 1)]; }
};

class Registry {
 public:
  /// `name` has its domain and a dot before it, unless that is the default domain.
  Operator& add(std::string_view name, Import import, std::initializer_list<Role> roles = {kData, kSetting});

  const std::map<std::string, Operator, std::less<>>& operators() const { return operators_; }

 private:
  std::map<std::string, Operator, std::less<>> operators_;
};

/// Every supported operator. Each file of operators/ adds one family.
const Registry& registry();

/// Null for an unsupported operator.
const Operator* find_operator(std::string_view name);

}  // namespace burnish::importer
