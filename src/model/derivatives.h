#pragma once

#include "model/trace.h"

namespace burnish::model {

/// The inputs and weights of a model that a derivative is taken with respect to.
class Variables {
 public:
  /// Rejects a name that is neither an input nor a weight, or is of a dtype with no derivative.
  Variables(const Network& network, const std::vector<std::string>& names);

  size_t size() const { return places_.size(); }
  const std::string& name(size_t variable) const { return places_[variable].name; }
  bool is_input(size_t variable) const { return places_[variable].is_input; }

  /// The arguments of a function that calls `trace`: the inputs, the weights among the variables, and then `extras`.
  Arrays arguments(const Network& network, Arrays inputs, const Arrays& extras) const;

  struct Traced {
    Trace model;
    ir::Values inputs, variables, extras;
  };
  Traced trace(const Network& network, const ir::Values& arguments, ir::Reader& reader) const;

 private:
  struct Place {
    std::string name;
    bool is_input;
    size_t argument;
  };
  std::vector<Place> places_;
  std::vector<size_t> weights_;
};

/// Takes the arguments of `Variables`, with a cotangent for each of `outputs` as extras, and gives the variables'.
runtime::Function reverse_mode(const Network& network, const Variables& variables, const std::vector<size_t>& outputs);

/// Takes the arguments of `Variables`, with a tangent for each variable as extras, and gives every output's.
runtime::Function forward_mode(const Network& network, const Variables& variables);

}  // namespace burnish::model
