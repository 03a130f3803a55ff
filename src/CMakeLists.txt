burnish_layer(core HOT)
burnish_layer(graph USES core)
burnish_layer(ops USES graph)
burnish_layer(autodiff USES graph)
