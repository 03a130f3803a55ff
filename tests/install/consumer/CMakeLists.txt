# A user's project. test_install_embedding.py builds it against an install.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES CXX)

find_package(burnish 0.1 REQUIRED)
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE burnish::burnish)
