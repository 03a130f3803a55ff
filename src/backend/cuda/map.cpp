#include <span>

#include "backend/cuda/device_ops.h"
#include "backend/cuda/kernels.h"
#include "core/errors.h"

namespace burnish::cuda {
namespace {

// Below this a GPU has idle threads, so one element to each is quicker than four.
constexpr int64_t kFewElements = 4096;

// A kernel's parameters may take 4096 bytes.
constexpr size_t kTableBytes = 3840;

// One launch's operands, and then its results.
using Views = std::vector<Strided>;

// What the threads compute.
struct Map {
  const MapGroup::Instructions& instructions;
  const std::vector<size_t>& results;
};

// Where a thread finds its lanes of a view, and whether they are all the same element.
struct Access {
  std::string offset;
  bool repeats;
};

bool fits_packs(const Strided& view) {
  const Layout& layout = view.layout;
  if (layout.strides.back() == 0) return true;
  return layout.strides.back() == 1 && view.alignment >= std::min<size_t>(4 * size_of(view.dtype), 16) &&
         std::all_of(layout.strides.begin(), layout.strides.end() - 1, [](int64_t stride) { return stride % 4 == 0; });
}

void coalesce_views(Views& views) {
  std::vector<Layout> layouts;
  for (const Strided& view : views) layouts.push_back(view.layout);
  coalesce(layouts);
  for (size_t i = 0; i < views.size(); ++i) views[i].layout = layouts[i];
}

bool takes_packs(const Views& views) {
  return views[0].layout.shape.back() % 4 == 0 && std::ranges::all_of(views, fits_packs);
}

// Every load comes before the first store, so a result may take the place of an operand.
std::string compute(const Map& map, const Views& views, const std::vector<Access>& accesses) {
  const size_t operands = views.size() - map.results.size();
  std::string loads;
  std::string lane;
  std::string stores;
  std::vector<DType> dtypes;
  const auto define = [&](DType dtype, const std::string& value) {
    lane += fmt::format("    const {} v{} = {};\n", value_type(dtype), dtypes.size(), value);
    dtypes.push_back(dtype);
  };
  for (size_t k = 0; k < operands; ++k) {
    const bool repeats = accesses[k].repeats;
    loads +=
        fmt::format("  const auto x{0} = pack_at<{1}>(p{0} + {2});\n", k, repeats ? "1" : "kLanes", accesses[k].offset);
    define(views[k].dtype, loaded(views[k].dtype, fmt::format("x{}.at[{}]", k, repeats ? "0" : "lane")));
  }
  for (const auto& instruction : map.instructions) {
    std::vector<std::string> sources;
    sources.reserve(instruction.sources.size());
    for (const size_t source : instruction.sources) sources.push_back(fmt::format("v{}", source));
    const DType from = dtypes[instruction.sources.back()];
    define(instruction.dtype,
           instruction.fn ? applied(*instruction.fn, from, sources) : converted(from, instruction.dtype, sources[0]));
  }
  for (size_t k = operands; k < views.size(); ++k) {
    loads += fmt::format("  Pack<{}, kLanes> x{};\n", stored_type(views[k].dtype), k);
    lane += fmt::format("    x{}.at[lane] = {};\n", k,
                        to_store(views[k].dtype, fmt::format("v{}", map.results[k - operands])));
    stores += fmt::format("  put_pack(p{0} + {1}, x{0});\n", k, accesses[k].offset);
  }
  return loads + "#pragma unroll\n  for (int lane = 0; lane < kLanes; ++lane) {\n" + lane + "  }\n" + stores;
}

// Declares a view's strides, and gives its offset from the coordinates c0, c1 and so on.
std::string strided_offset(Code& code, const Layout& layout, size_t view) {
  std::string offset;
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    code.number(fmt::format("s{}_{}", view, axis), layout.strides[axis]);
    offset += fmt::format("{0}c{1} * s{2}_{1}", axis == 0 ? "(" : " + ", axis, view);
  }
  return offset + ")";
}

// Some of the repeats of a map, whose views are each dense or uniform. A block finds its repeat in a table.
void add_side_by_side(Program& program, const Map& map, std::span<const Views> repeats,
                      const std::vector<Access>& accesses, int lanes, size_t capacity) {
  const size_t width = accesses.size();
  std::vector<Place> places;
  std::vector<int> counts;
  std::vector<int> starts{0};
  for (const Views& views : repeats) {
    for (const Strided& view : views) places.push_back(view.place);
    counts.push_back(static_cast<int>(element_count(views[0].layout.shape)));
    starts.push_back(starts.back() + static_cast<int>(ceil_div(counts.back(), int64_t{kBlock} * lanes)));
  }
  Code code("maps");
  code.fixed("kLanes", lanes);
  code.table("pointers", places, capacity * width);
  code.table("counts", counts, capacity);
  code.table("starts", starts, capacity + 1);
  code.number("repeats", std::ssize(repeats));
  std::string body = R"(  int repeat = 0;
  for (int step = 32; step > 0; step /= 2) {
    if (repeat + step < repeats && (int)blockIdx.x >= starts.at[repeat + step]) repeat += step;
  }
  const int first = (int)((blockIdx.x - starts.at[repeat]) * blockDim.x + threadIdx.x) * kLanes;
  if (first >= counts.at[repeat]) return;
)";
  for (size_t k = 0; k < width; ++k) {
    body += fmt::format("  {0}* p{1} = ({0}*)pointers.at[repeat * {2} + {1}];\n", stored_type(repeats[0][k].dtype), k,
                        width);
  }
  program.add(code.for_blocks(starts.back(), kBlock, body + compute(map, repeats[0], accesses)));
}

bool add_repeats(Program& program, const Map& map, std::vector<Views> repeats) {
  const size_t width = repeats[0].size();
  std::vector<Access> accesses;
  for (size_t k = 0; k < width; ++k) {
    const auto all = [&](bool (Layout::*holds)() const) {
      return std::ranges::all_of(repeats, [&](const Views& views) { return (views[k].layout.*holds)(); });
    };
    const bool is_uniform = k < width - map.results.size() && all(&Layout::is_uniform);
    if (!is_uniform && !all(&Layout::is_dense)) return false;
    accesses.push_back({is_uniform ? "0" : "first", is_uniform});
  }
  std::ranges::for_each(repeats, coalesce_views);
  const auto unpacked = std::ranges::stable_partition(repeats, takes_packs);
  const size_t capacity = std::min<size_t>(kTableBytes / (sizeof(void*) * width + 2 * sizeof(int)), 64);
  const auto add = [&](std::span<const Views> rest, int lanes) {
    for (size_t first = 0; first < rest.size(); first += capacity) {
      add_side_by_side(program, map, rest.subspan(first, std::min(capacity, rest.size() - first)), accesses, lanes,
                       capacity);
    }
  };
  add({repeats.begin(), unpacked.begin()}, 4);
  add(unpacked, 1);
  return true;
}

}  // namespace

void add_map(Program& program, const Views& from, const Views& to, const MapGroup::Instructions& instructions,
             const std::vector<size_t>& results) {
  Views views = from;
  views.insert(views.end(), to.begin(), to.end());
  const int64_t count = element_count(views[0].layout.shape);
  if (count == 0) return;
  coalesce_views(views);
  const int lanes = count >= kFewElements && takes_packs(views) ? 4 : 1;
  Code code(instructions.empty() ? "copy" : "map");
  code.fixed("kLanes", lanes);
  std::vector<Access> accesses;
  bool needs_coordinates = false;
  for (size_t k = 0; k < views.size(); ++k) {
    const Layout& layout = views[k].layout;
    (code.*(k < from.size() ? &Code::reads : &Code::writes))(fmt::format("p{}", k), stored_type(views[k].dtype),
                                                             views[k].place);
    if (layout.is_dense()) {
      accesses.push_back({"first", false});
    } else if (layout.is_uniform()) {
      accesses.push_back({"0", true});
    } else {
      accesses.push_back({strided_offset(code, layout, k), lanes > 1 && layout.strides.back() == 0});
      needs_coordinates = true;
    }
  }
  std::string body = "  const int first = i * kLanes;\n";
  if (needs_coordinates) {
    const Shape& shape = views[0].layout.shape;
    body += "  int c0 = first;\n";
    for (size_t axis = shape.size() - 1; axis > 0; --axis) {
      code.divisor(fmt::format("n{}", axis), shape[axis]);
      body += fmt::format("  const int c{0} = c0 % n{0};\n  c0 = c0 / n{0};\n", axis);
    }
  }
  program.add(code.for_each(count / lanes, body + compute({instructions, results}, views, accesses)));
}

bool make_map(Program& program, const KernelRequest& request) {
  const auto& op = dynamic_cast<const MapGroup&>(*request.op);
  const size_t operands = request.inputs.size() / op.repeats;
  const size_t results = op.results.size();
  program.works_in_place([=](size_t result, size_t operand) { return result / results == operand / operands; });
  std::vector<Views> repeats(op.repeats);
  for (size_t i = 0; i < request.inputs.size(); ++i) repeats[i / operands].push_back(Strided::operand(request, i));
  for (size_t i = 0; i < request.outputs.size(); ++i)
    repeats[i / results].push_back(Strided::dense(output(i), request.outputs[i]));
  std::erase_if(repeats, [](const Views& views) { return element_count(views[0].layout.shape) == 0; });
  if (repeats.size() > 1 && add_repeats(program, {op.program, op.results}, repeats)) return true;
  for (const Views& views : repeats) {
    const auto first_result = views.begin() + static_cast<int64_t>(operands);
    add_map(program, {views.begin(), first_result}, {first_result, views.end()}, op.program, op.results);
  }
  return true;
}

}  // namespace burnish::cuda
