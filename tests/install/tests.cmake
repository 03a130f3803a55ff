# test_install_embedding.py builds this in a project of its own. Here it only gives the linter its compile command.
add_library(install_consumer OBJECT EXCLUDE_FROM_ALL install/consumer/consumer.cpp)
target_link_libraries(install_consumer PRIVATE burnish)
