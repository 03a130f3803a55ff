#pragma once

#include "burnish/answer.h"
#include "data/image/picture.h"
#include "feed/loader.h"
#include "tasks/recipe.h"

// The samples that a model does worst on, for the report.
namespace burnish::tasks {

/// One sample as the report shows it: captioned texts and pictures, in the order in which they are added.
class Exhibit {
 public:
  /// A larger picture is shrunk to this. Draw on one of this size what must stay legible, such as labels.
  static constexpr int64_t kLongestSide = 320;

  struct Text {
    std::string caption, text;
  };
  struct Figure {
    std::string caption, png;
  };

  /// Its title is the sample's file, or else its place in the data.
  Exhibit(const feed::Loader& loader, int64_t sample);

  /// A long text is cut.
  Exhibit& add(std::string caption, std::string_view text);
  Exhibit& add(std::string caption, const data::Picture& picture);

  /// Adds the sample's row of each column, but for the column `except`: its pictures, texts, lists and a few numbers.
  Exhibit& add_inputs(const feed::Loader& loader, std::string_view except = {});

  /// Makes sure that the recipe's targets are shown, after the inputs. A class that is a number gets its name.
  /// Where rows are not samples, as in a corpus, it adds the sample's own text.
  Exhibit& add_truth(const feed::Loader& loader, const Recipe& recipe, const std::vector<std::string>& classes);

  /// Adds the fields that are short enough to read.
  Exhibit& add_answer(const Answer::Fields& answer);

  int64_t sample() const { return sample_; }
  const std::string& title() const { return title_; }
  const std::vector<Text>& texts() const { return texts_; }
  const std::vector<Figure>& figures() const { return figures_; }

 private:
  int64_t sample_;
  std::string title_;
  std::vector<Text> texts_;
  std::vector<Figure> figures_;
};

/// Keeps the worst few of the samples that it is offered. The order of the offers makes no difference.
class Gallery {
 public:
  static constexpr size_t kSize = 12;

  struct Entry {
    double badness;
    Exhibit exhibit;
  };

  /// The higher the badness, the worse; of equals the earlier sample comes first. `show` is called at once, or not at
  /// all if enough samples are worse.
  void offer(int64_t sample, double badness, const std::function<Exhibit()>& show);

  /// The worst first.
  const std::vector<Entry>& entries() const { return entries_; }

  /// A sentence for the page about how the samples were chosen.
  std::string remark;

 private:
  std::vector<Entry> entries_;
};

}  // namespace burnish::tasks
