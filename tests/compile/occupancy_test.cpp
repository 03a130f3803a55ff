#include "compile/occupancy.h"

#include "support/arrays.h"

namespace burnish::testing {
namespace {

TEST(Occupancy, GivesTheLowestGapThatIsFreeThroughout) {
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed);
    const int64_t launches = random.between(1, 40);
    compile::Occupancy occupancy(launches);
    std::vector<std::vector<bool>> is_taken(launches, std::vector<bool>(1000));
    for (int buffer = 0; buffer < 60; ++buffer) {
      const int64_t first = random.between(0, launches - 1);
      const int64_t last = random.between(first, random.chance() ? launches - 1 : first);
      const auto bytes = static_cast<size_t>(random.between(1, 9));
      size_t lowest = 0;
      for (size_t byte = 0; byte < lowest + bytes; ++byte) {
        for (int64_t time = first; time <= last; ++time) lowest = is_taken[time][byte] ? byte + 1 : lowest;
      }
      ASSERT_EQ(occupancy.take({first, last}, bytes), lowest) << "seed " << seed;
      for (int64_t time = first; time <= last; ++time) {
        for (size_t byte = lowest; byte < lowest + bytes; ++byte) is_taken[time][byte] = true;
      }
    }
  }
}

}  // namespace
}  // namespace burnish::testing
