#pragma once

#include "model/stored_form.h"
#include "model/trace.h"

namespace burnish::model {

/// A network that is ready to run. It never changes, so threads may share it.
///
/// Some of its parameters may be operands of its programs rather than constants in them. Sessions that differ only in
/// those values share the other weights and every compiled plan, which is what makes a trainer's snapshot cheap.
class Session {
 public:
  /// With every weight a constant.
  explicit Session(Network network);

  /// The parameters at `positions` are operands, which `values` holds in these forms.
  Session(Network network, std::vector<size_t> positions, std::vector<StoredForm> forms, Arrays values);

  /// The same programs, with other values for the operands.
  Session with(Arrays values) const { return {shared_, std::move(values)}; }

  /// The network, without the values of the operands.
  const Network& structure() const;

  /// The network with all of its values.
  Network network() const;

  /// The parameters that are operands, in order.
  const std::vector<size_t>& operands() const;

  /// Compiled for each shape that it meets. It may be run by any session that shares this one's programs.
  struct Program {
    runtime::Function function;
  };

  /// A program that lasts as long as the caller keeps it. `overwrites` is as for a runtime::Function.
  Program compile(Body body, std::vector<int> overwrites = {}) const;

  /// What `make` gave the first time for this key, such as a program. The last few are kept, for all sessions that
  /// share this one's programs.
  template <class Kept>
  std::shared_ptr<const Kept> cached(const std::string& key, const std::function<Kept()>& make) const {
    if (const auto known = find(key)) return std::static_pointer_cast<const Kept>(known);
    const auto made = std::make_shared<const Kept>(make());
    keep(key, made);
    return made;
  }

  /// Writes into the arrays of `results` that have the right types, and replaces the others.
  void run(const Program& program, const Arrays& arguments, Arrays& results,
           runtime::Results place = runtime::Results::OnHost) const;

  /// The first graph's outputs.
  Program inference() const;

 private:
  struct Shared;
  Session(std::shared_ptr<Shared> shared, Arrays values) : shared_(std::move(shared)), values_(std::move(values)) {}
  std::shared_ptr<const void> find(const std::string& key) const;
  void keep(const std::string& key, std::shared_ptr<const void> made) const;

  std::shared_ptr<Shared> shared_;
  Arrays values_;
};

}  // namespace burnish::model
