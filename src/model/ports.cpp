#include "model/ports.h"

#include <algorithm>

#include "core/errors.h"

namespace burnish::model {
namespace {

using importer::Port;

bool names_the_batch(const std::string& name) { return name.starts_with("batch") || name.starts_with("Batch"); }

bool leads_with_free_axis(const Port& port) { return port.shape && port.shape->size() > 1 && port.shape->front() < 0; }

}  // namespace

std::string declared_type(const Port& port) {
  std::string text(name_of(port.dtype));
  if (!port.shape) return text + " of any shape";
  text += '[';
  for (size_t axis = 0; axis < port.shape->size(); ++axis) {
    const bool named = axis < port.axis_names.size() && !port.axis_names[axis].empty();
    const int64_t length = (*port.shape)[axis];
    if (axis > 0) text += ',';
    text += length >= 0 ? std::to_string(length) : named ? port.axis_names[axis] : "?";
  }
  return text + ']';
}

std::string names_of(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) text += fmt::format("{}'{}'", text.empty() ? "" : ", ", port.name);
  return text;
}

bool fits(const Port& port, const Shape& shape, int64_t free_axis) {
  if (!port.shape) return true;
  if (port.shape->size() != shape.size()) return false;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis != free_axis && (*port.shape)[axis] >= 0 && (*port.shape)[axis] != shape[axis]) return false;
  }
  return true;
}

int64_t sample_axis(const Port& port, const importer::ModelFile& file) {
  if (!port.shape) return 0;
  const Shape& shape = *port.shape;
  if (shape.empty()) return kShared;
  const std::vector<std::string>& names = port.axis_names;
  if (const auto named = std::ranges::find_if(names, names_the_batch); named != names.end())
    return named - names.begin();
  const auto leader = std::ranges::find_if(file.inputs(), leads_with_free_axis);
  if (shape[0] < 0 || leader == file.inputs().end()) return 0;
  if (!leader->axis_names.empty() && !leader->axis_names[0].empty()) {
    if (const auto same = std::ranges::find(names, leader->axis_names[0]); same != names.end())
      return same - names.begin();
  }
  const auto free = std::ranges::find(shape, -1);
  return free == shape.end() ? kShared : free - shape.begin();
}

Axes sample_axes(const importer::ModelFile& file) {
  Axes axes;
  for (const Port& port : file.inputs()) axes.push_back(sample_axis(port, file));
  return axes;
}

}  // namespace burnish::model
