burnish_tests(sparse burnish ${CMAKE_DL_LIBS})
add_test(NAME sparse_gcn COMMAND sparse_gcn)
