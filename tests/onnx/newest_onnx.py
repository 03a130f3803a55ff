"""Asks the newest onnx release, in a process of its own, for its schemas or to run its node tests."""

import json
import os
import subprocess
import sys
import warnings

from toolchain import BUILD, ROOT

FOLDER = ROOT / ".env" / "newest-onnx"


def ask(question):
    paths = os.pathsep.join(map(str, [FOLDER, BUILD / "python", ROOT / "tests"]))
    return json.loads(
        subprocess.check_output([sys.executable, __file__, question], env=os.environ | {"PYTHONPATH": paths})
    )


def schemas():
    """A name, the version that it dates from and its attributes, for each version of each operator."""
    import onnx

    return [
        (f"{schema.domain}.{schema.name}".lstrip("."), schema.since_version, list(schema.attributes))
        for schema in onnx.defs.get_all_schemas_with_history()
    ]


def node_tests():
    import burnish.backend
    import onnx.backend.test

    suite = onnx.backend.test.BackendTest(burnish.backend).test_cases["OnnxBackendNodeModelTest"]
    names = [name.removesuffix("_cpu") for name in dir(suite) if name.startswith("test_") and name.endswith("_cpu")]
    failures = {}
    for name in names:
        try:
            suite(f"{name}_cpu").debug()
        except (AssertionError, TypeError, burnish.InputError) as error:
            failures[name] = str(error)
    return {"version": onnx.__version__, "count": len(names), "failures": failures}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(globals()[sys.argv[1]]()))
