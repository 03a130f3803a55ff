#pragma once

#include "model/network.h"

namespace burnish::model {

/// A network's graphs, as they are traced into one program. Some parameters are that program's operands, and the rest
/// are constants in it.
class Trace {
 public:
  /// `operands` are the values of the parameters at `positions`.
  Trace(const Network& network, ir::Reader& reader, const std::vector<size_t>& positions = {},
        ir::Values operands = {});

  /// How the graphs are traced from now on.
  importer::Tracing tracing;

  /// All of a graph's outputs.
  ir::Values outputs(const ir::Values& inputs, size_t graph = 0) const;

  /// The tensors of these names, which may be inner ones. What only other outputs need is not traced.
  ir::Values tensors(const std::vector<std::string>& names, const ir::Values& inputs, size_t graph = 0) const;

  const Network& network() const { return network_; }
  ir::Reader& reader() const { return reader_; }
  const ir::Values& operands() const { return operands_; }

 private:
  const Network& network_;
  ir::Reader& reader_;
  ir::Values operands_;
  ir::Values parameters_;
};

/// Builds a program's results from a model and the program's own arguments.
using Body = std::function<ir::Values(Trace& model, const ir::Values& arguments)>;

/// Keeps the values that tracing reads, and that depend on its parameters.
class RecordingReader final : public ir::Reader {
 public:
  RecordingReader(ir::Reader& outer, ir::Values& reads) : outer_(outer), reads_(reads) {}

  Array read(const ir::Value& value) override {
    if (!value.node()->is_static()) reads_.push_back(value);
    return outer_.read(value);
  }

 private:
  ir::Reader& outer_;
  ir::Values& reads_;
};

/// A graph that is traced only to be looked at.
struct Sketch {
  ir::Values arguments, operands, results;

  /// The values that depend on the arguments, and whose contents tracing needed, such as the condition of an If.
  ir::Values reads;
};

/// Traces `body` for these arguments, with the parameters at `positions` as operands. It computes no more than the
/// shapes depend on.
Sketch sketch(const Network& network, const Body& body, const Arrays& arguments,
              const std::vector<size_t>& positions = {});

}  // namespace burnish::model
