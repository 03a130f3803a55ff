burnish_tests(sparse burnish)
add_test(NAME sparse_gcn COMMAND sparse_gcn)
