#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace burnish::fuzz {

struct File {
  std::string name, contents;
};

/// Each file of an input follows a line such as "=== a.csv". What comes before any is a file named "input".
/// There is always at least one.
std::vector<File> files_in(std::string_view input);

/// A temporary folder that holds some files.
class Scratch {
 public:
  explicit Scratch(const std::vector<File>& files = {});
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(const std::string& name = {}) const { return folder_ + "/" + name; }

 private:
  std::string folder_;
};

/// Whether a small file may rightly stand for more than memory holds, as a sparse matrix or a model may.
enum class Size : bool { InProportion, Any };

/// False if `work` throws an InputError. A want of memory passes for one only with Size::Any.
bool is_accepted(const std::function<void()>& work, Size size = Size::InProportion);

}  // namespace burnish::fuzz
