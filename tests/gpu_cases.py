"""A pytest plugin for the GPU bundle: keeps the cases of one kind of GPU, or one part of them."""


def pytest_addoption(parser):
    parser.addoption("--gpu-kind", choices=["real_gpu", "simulated"], default="real_gpu")
    parser.addoption("--gpu-part", default="1/1", metavar="K/N")


def pytest_collection_modifyitems(config, items):
    part, parts = map(int, config.getoption("--gpu-part").split("/"))
    kind = config.getoption("--gpu-kind")
    # Cases that share an exported model stay together.
    groups, kept = {}, []
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if kind in (parameters.get("device"), parameters.get("gpu")):
            group = repr(parameters["case"]) if "case" in parameters else item.nodeid
            if groups.setdefault(group, len(groups)) % parts == part - 1:
                kept.append(item)
    items[:] = kept
