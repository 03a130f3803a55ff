"""Seeded random projects, over all of CTest's properties, beside ctest itself. ASSAY_SEEDS asks for more."""

import json
import os
import random

import pytest

IN_CTESTS_WORDS = {"passed": "Passed", "skipped": "Skipped", "timed_out": "Timeout", "crashed": "Exception"}
OUTPUTS = ["all good", "ERROR 12", "a{2} (b)", r"\033[32mall\033[0m good", r"one\ntwo\r", r"all\0good", ""]
EXPRESSIONS = ["all good", "ERR[A-Z]+ [0-9]", "a{2}", r"\(b\)", "^two", "one.two", "^good|12", "good.$", "o\ntwo\n"]
CHANGES = ["set:s", "unset:", "reset:", "string_append:a", "string_prepend:p", "path_list_append:a"]
CHANGES += ["path_list_prepend:p", "cmake_list_append:a", "cmake_list_prepend:p", "no_such_operation:x"]
LABELS = ["fast", "gpu", "gpu-large", "io"]
RESOURCES = {"gpus": [{"id": "a", "slots": 2}, {"id": "b", "slots": 3}], "chips": [{"id": "c"}]}
# Takes each slot that it was given, which fails if more tests hold that instance than it has slots for.
CLAIM = r"""
taken=
for share in $(env | sed -n 's/^CTEST_RESOURCE_GROUP_[0-9]*_[A-Z]*=//p' | tr ';' ' '); do
  id=${share#id:} && id=${id%,*}
  for _ in $(seq "${share##*:}"); do
    got=
    for slot in $(seq "$(case $id in a) echo 2;; b) echo 3;; *) echo 1;; esac)"); do
      [ -z "$got" ] && mkdir "$STATE/$id$slot" 2> /dev/null && got=$STATE/$id$slot
    done
    [ -n "$got" ] || echo overbooked >> "$STATE/$NAME"
    taken="$taken $got"
  done
done
sleep 0.01
[ -z "$taken" ] || rmdir $taken
"""


def random_test(rng, index):
    """A script and its properties. The script notes in $STATE/$NAME what it saw, for the two runners to agree on."""
    properties, script = {}, [f"NAME=t{index}", 'echo "$PWD ${V-unset} ${CTEST_RESOURCE_GROUP_COUNT-}" > $STATE/$NAME']

    def maybe(share, name, value):
        if chosen := rng.random() < share:
            properties[name] = ";".join(value) if isinstance(value, list) else value
        return chosen

    for name in ("PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION"):
        maybe(0.2, name, rng.sample(EXPRESSIONS, rng.randint(1, 3)))
    maybe(0.2, "WILL_FAIL", "ON")
    maybe(0.1, "DISABLED", "ON")
    maybe(0.2, "SKIP_RETURN_CODE", rng.choice([0, 1, 77]))
    maybe(0.1, "REQUIRED_FILES", rng.choice(["absent", "CTestTestfile.cmake", "/bin/sh"]))
    # ctest has another word for a disabled test whose folder is missing, though it does not fail it.
    maybe(
        0.15, "WORKING_DIRECTORY", rng.choice(["/", "..", "CMakeFiles", "/" if "DISABLED" in properties else "/absent"])
    )
    maybe(0.3, "ENVIRONMENT", rng.choice(["V=1", "V=a=b", "V=", "V=1;V=2", "V"]))
    maybe(0.3, "ENVIRONMENT_MODIFICATION", [f"V={change}" for change in rng.sample(CHANGES, rng.randint(1, 2))])
    maybe(0.6, "LABELS", rng.sample(LABELS, rng.randint(1, 2)))
    maybe(0.2, "COST", rng.uniform(-5, 5))
    maybe(0.2, "PROCESSORS", rng.randint(1, 6))
    maybe(0.1, "RUN_SERIAL", "ON")
    maybe(0.1, "MEASUREMENT", "m=1")
    maybe(0.1, rng.choice(["ATTACHED_FILES", "ATTACHED_FILES_ON_FAIL"]), rng.choice(["absent", "CMakeCache.txt"]))
    maybe(0.15, "PROCESSOR_AFFINITY", "ON")  # not every build of ctest applies it
    if maybe(0.25, "RESOURCE_LOCK", "disk"):
        script.append("mkdir $STATE/disk && sleep 0.01 && rmdir $STATE/disk || echo clash >> $STATE/$NAME")
    if maybe(0.3, "RESOURCE_GROUPS", rng.choice(["gpus:1", "2,gpus:2", "gpus:3,chips:1", "gpus:2;gpus:3", "5,gpus:1"])):
        script.append(CLAIM)
    # Fixture k is set up by early tests and cleaned up by late ones, so there is no cycle.
    if index < 4:
        maybe(0.7, "FIXTURES_SETUP", f"f{index // 2}")
    if index >= 2:
        maybe(0.3, "FIXTURES_REQUIRED", rng.sample(["f0", "f1"], rng.randint(1, 2)) if 4 <= index < 22 else "f0")
    if index >= 22 and maybe(0.8, "FIXTURES_CLEANUP", f"f{index % 2}"):
        properties.pop("FIXTURES_REQUIRED", None)
    if index and maybe(0.3, "DEPENDS", earlier := f"t{rng.randrange(index)}"):
        script.append(f"ls $STATE/{earlier} > /dev/null 2>&1 && echo in order >> $STATE/$NAME")
    script.append(f"printf '{rng.choice(OUTPUTS)}'")
    ending = rng.choices(["exit 0", "exit 1", "exit 77", "kill -SEGV $$", "hang", "late"], [24, 4, 3, 2, 1, 1])[0]
    if ending == "hang":
        if not maybe(0.5, "TIMEOUT_AFTER_MATCH", "0.2;ready"):
            properties["TIMEOUT"] = 2
        if maybe(0.5, "TIMEOUT_SIGNAL_NAME", "SIGTERM"):
            maybe(0.5, "TIMEOUT_SIGNAL_GRACE_PERIOD", 0.1)
        ending = "echo ready; exec sleep 100"
    if ending == "late":
        properties |= {"TIMEOUT": 2, "TIMEOUT_AFTER_MATCH": "60;ready"}
        ending = "echo ready; sleep 2.2"
    return "\n".join([*script, ending]), properties


def in_ctests_words(case):
    message = case.get("message", "")
    if case["status"] == "suppressed":
        return "Not Run (Disabled)" if message == "disabled" else "Not Run"
    if any(reason in message for reason in ("required file", "could not be started", "is malformed")):
        return "Not Run"
    return IN_CTESTS_WORDS.get(case["status"], "Failed")


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASSAY_SEEDS", "4"))))
def test_verdicts_and_surroundings_agree_with_ctest(assay, configure, ctest, seed):
    rng = random.Random(seed)
    text = ""
    for index in range(24):
        script, properties = random_test(rng, index)
        text += f"add_test(NAME t{index} COMMAND sh {assay.write(f't{index}.sh', script)})\n"
        for name, value in properties.items():
            text += f"set_property(TEST t{index} PROPERTY {name} [==[{value}]==])\n"
    configure(text)
    theirs, ours = ["--test-dir", "build", "-j4"], ["run", "build", "-j4", "--no-trace"]
    if rng.random() < 0.8:
        spec = assay.write("resources.json", json.dumps({"version": {"major": 1, "minor": 0}, "local": [RESOURCES]}))
        theirs, ours = ([*words, "--resource-spec-file", spec] for words in (theirs, ours))
    for their_option, our_option in (("-L", "--label"), ("-LE", "--exclude-label")):
        for pattern in rng.sample(["gpu", "^gpu$", "fast|io", "a"], rng.choice([0, 0, 1, 2])):
            theirs += [their_option, pattern]
            ours += [our_option, pattern]

    def with_notes(name, run):
        state = assay.folder / name
        state.mkdir()
        assay.environment |= {"STATE": str(state), "V": "inherited"}
        return run(), {path.name: path.read_text() for path in state.iterdir()}

    expected, their_notes = with_notes("theirs", lambda: ctest(*theirs))
    outcome, our_notes = with_notes("ours", lambda: assay.report(*ours))
    assert {name: in_ctests_words(case) for name, case in outcome.cases.items()} == expected, outcome.stderr
    assert our_notes == their_notes
    fine = {"Passed", "Skipped", "Not Run (Disabled)"}
    assert outcome.code == (2 if not expected else 0 if set(expected.values()) <= fine else 1)
