#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <iostream>

TEST_CASE("passes") { std::cout << "said by the case\n"; }
TEST_CASE("fails") {
  SECTION("inner") { CHECK(1 + 1 == 3); }
}
TEST_CASE("skips") { SKIP("no device"); }
TEST_CASE("may fail", "[!mayfail]") { CHECK(false); }
TEST_CASE("exits") { std::_Exit(0); }
TEST_CASE("crashes") {
  if (std::getenv("BURNISH_VERBOSE") != nullptr) std::cerr << "burnish_verbose,start,cpu,softmax,hwy,n,4x4\n";
  std::abort();
}
TEST_CASE("a, b [c] \\ \"d\" *") { SUCCEED(); }
TEST_CASE("~tilde") { SUCCEED(); }
TEST_CASE("-dash") { SUCCEED(); }
TEST_CASE("twin") { SUCCEED(); }
TEST_CASE("TWIN") { FAIL("only the loud one"); }
