// The formats themselves are tested against NumPy's files, in tests/cli.
#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>

#include "burnish/error.h"
#include "core/memory.h"
#include "data/bytes.h"
#include "data/formats/npy.h"
#include "data/npz.h"
#include "data/table.h"
#include "feed/dense_feed.h"
#include "feed/loader.h"

namespace burnish::data {
namespace {

using testing::ElementsAre;

Array counting(DType dtype, const Shape& shape) {
  return Array::of(shape, all_axes(element_count(shape))).converted(dtype);
}

Array bytes_of(const std::string& text) {
  return Array::borrow({DType::UInt8, {std::ssize(text)}}, text.data()).copy();
}

class Archive : public testing::Test {
 protected:
  ~Archive() override { unlink(path.c_str()); }
  const std::string path = testing::TempDir() + "burnish-data-" + std::to_string(getpid()) + ".npz";
};

TEST_F(Archive, StoredArraysStayInPlaceAtEveryAlignment) {
  const Array array = counting(DType::Float64, {5, 2});
  int unaligned = 0;
  for (std::string name = "x"; name.size() <= 8; name += 'x') {
    write_npz(path, {{name, array}});
    const size_t before = allocation_count();
    const Table table = read_table(path);
    EXPECT_EQ(allocation_count(), before + 1);  // a small file is read whole
    unaligned +=
        static_cast<int>(reinterpret_cast<uintptr_t>(table.columns[0].dense().bytes.get()) % sizeof(double) != 0);
    feed::Scratch scratch;
    const feed::DenseFeed feed(table.columns[0].dense(), {DType::Float32, {5, 2}});
    EXPECT_THAT(feed.gather(Axes{4, 0}, scratch).to_vector<double>(), ElementsAre(8, 9, 0, 1));
    EXPECT_TRUE(table.columns[0].dense().array().identical(array));
  }
  EXPECT_EQ(unaligned, 7);
}

TEST_F(Archive, NarrowRowsOfALargeFileAreReadOnceWhenShuffled) {
  const Array array = counting(DType::Int32, {600'000, 2});
  write_npz(path, {{"x", array}});
  const Dense column = read_table(path).columns[0].dense();
  const auto row = [&](int64_t index) {
    std::array<int32_t, 2> values{};
    column.read(index, 1, reinterpret_cast<std::byte*>(values.data()));
    return values;
  };
  EXPECT_TRUE(column.array().identical(array));
  EXPECT_THAT(row(7), ElementsAre(14, 15));
  ASSERT_EQ(truncate(path.c_str(), 0), 0);
  EXPECT_THAT(row(500'000), ElementsAre(1'000'000, 1'000'001));
}

TEST_F(Archive, WidensWhatNumPyLacks) {
  write_npz(path, {{"b", counting(DType::BFloat16, {3})}, {"i", counting(DType::Int4, {})}});
  const Table table = read_table(path);
  EXPECT_TRUE(table.find("b")->dense().array().identical(counting(DType::Float32, {3})));
  EXPECT_TRUE(table.find("i")->dense().array().identical(counting(DType::Int8, {})));
}

TEST_F(Archive, EveryChangedByteIsRejectedOrHarmless) {
  const Array array = counting(DType::Int32, {3, 2});
  write_npz(path, {{"x", array}});
  const Array good = read_bytes(path).copy();
  for (int64_t i = 0; i < good.size(); ++i) {
    const Array bad = good.copy();
    bad.data()[i] ^= std::byte{0x41};
    try {
      EXPECT_TRUE(read_npz(bad, path)[0].dense().array().identical(array)) << "byte " << i;
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(path));
    }
  }
}

TEST(Npy, EveryTruncationIsRejected) {
  const std::string whole = npy_header({DType::UInt8, {2, 3}}) + "abcdef";
  EXPECT_EQ(read_npy(bytes_of(whole), "x", "x.npy").dense().type, (Type{DType::UInt8, {2, 3}}));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(read_npy(bytes_of(whole.substr(0, size)), "x", "x.npy"), InputError) << size << " bytes";
  }
}

TEST(Npy, AShapeWhoseSizeOverflowsIsRejected) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_THROW(read_npy(bytes_of(npy_header({DType::UInt8, {kHuge, kHuge}})), "x", "x.npy"), InputError);
}

TEST(Feed, AllocatesNothingAfterItsLargestBatch) {
  const feed::DenseFeed feed(Dense::of(counting(DType::Int32, {6, 2})), {DType::Float32, {6, 2}});
  feed::Scratch scratch;
  const auto gather = [&](const Axes& rows) {
    scratch.reset();
    return feed.gather(rows, scratch).to_vector<double>();
  };
  gather({0, 1, 2, 3});
  const size_t before = allocation_count();
  EXPECT_THAT(gather({5, 4}), ElementsAre(10, 11, 8, 9));
  EXPECT_THAT(gather({3, 3, 0, 1}), ElementsAre(6, 7, 6, 7, 0, 1, 2, 3));
  EXPECT_EQ(allocation_count(), before);
}

TEST(Shuffle, DependsOnlyOnTheSeedAndTheEpoch) {
  const auto order = [](Axes rows, uint64_t seed, uint64_t epoch) {
    feed::shuffle(rows, seed, epoch);
    return rows;
  };
  const Axes rows = all_axes(100);
  EXPECT_TRUE(std::ranges::is_permutation(order(rows, 1, 1), rows));
  EXPECT_EQ(order(order(rows, 9, 9), 1, 2), order(rows, 1, 2));
  EXPECT_NE(order(rows, 1, 1), order(rows, 1, 2));
  EXPECT_NE(order(rows, 1, 1), order(rows, 1 + (uint64_t{1} << 32), 1));
}

}  // namespace
}  // namespace burnish::data
