"""The completion scripts, in the real shells."""

import re
import shutil

import pytest
from programs import PROGRAMS, all_commands, commands_in, environment, options_of
from toolchain import output_of

# Each takes a program and some lines, and prints a line of offers for each.
SCRIPTS = {
    # Bash lists files itself, when the function asks it to with compopt.
    "bash": r"""
source <($0 completion bash)
compopt() { if [[ $2 == default ]]; then kind=-f; else kind=-d; fi; }
for line; do
  read -ra COMP_WORDS <<< "${line//=/ = }"
  [[ $line == *' ' ]] && COMP_WORDS+=('')
  COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) kind=
  "$(complete -p $0 | cut -d ' ' -f 3)"
  echo ${COMPREPLY[@]} ${kind:+$(compgen $kind -- "${COMP_WORDS[-1]}")}
done
""",
    # Zsh completes only on a terminal. There, the tab key is made to insert every match.
    "zsh": r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "PS1=; autoload compinit; compinit -u -D; source <($0 completion zsh)"
zpty -w shell 'all() { _main_complete; compstate[insert]=all; compstate[list]= }; zle -C all complete-word all'
zpty -w shell 'keep() { print -r -- $BUFFER >> ../lines; BUFFER= }; zle -N keep; bindkey "^I" all "^G" keep'
for line; do zpty -w -n shell "$line"$'\t\a'; zpty -w shell 'print READ$((1))'; zpty -r shell seen '*READ1*'; done
zpty -d shell
for line; do read -r whole; print -r -- ${whole#${line% *}}; done < ../lines
""",
    "fish": r"""
$argv[1] completion fish | source
for line in $argv[2..]; echo (complete -C $line | cut -f 1); end
""",
}


@pytest.fixture(params=SCRIPTS)
def offers(request, tmp_path):
    """Gives a set of words for each line that has been typed."""
    shell, folder = request.param, tmp_path / "files"
    if shutil.which(shell) is None:
        pytest.skip(f"{shell} is not installed")
    (folder / "runs").mkdir(parents=True)
    (folder / "model.onnx").touch()

    def offered(lines):
        variables = environment(HOME=str(tmp_path), XDG_CONFIG_HOME=str(tmp_path), XDG_DATA_HOME=str(tmp_path))
        program = lines[0].split()[0]
        printed = output_of(shell, "-c", SCRIPTS[shell], program, *lines, cwd=folder, env=variables, timeout=60)
        return [{re.sub(r"^.*=(?=.)|[=/]$", "", word) for word in line.split()} for line in printed.splitlines()]

    return offered


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_command_and_option_in_the_help_is_offered(offers, program):
    expected = {f"{command} --": options_of(command) for command in all_commands(program)}
    expected |= {f"{command} ": set(commands_in(command)) for command in all_commands(program) if commands_in(command)}
    assert dict(zip(expected, offers(list(expected)), strict=True)) == expected


def test_values_are_offered_by_their_kind(offers):
    expected = {
        "burnish tr": {"train"},
        "burnish train ": {"model.onnx", "runs"},
        "burnish train run --optimizer ad": {"adam", "adamw"},
        "burnish train model.onnx --schedule=co": {"constant", "cosine"},
        "burnish train model.onnx --device ": {"cpu", "cuda"},
        "burnish train model.onnx --data m": {"model.onnx"},
        "burnish train model.onnx --checkpoint-dir ": {"runs"},
        "burnish train model.onnx --lr ": set(),
        "burnish eval model.onnx --loss mu": {"multi-label-margin"},
        "burnish checkpoint export model.onnx --fl": {"--float32"},
        "burnish completion ": {"bash", "zsh", "fish"},
    }
    assert dict(zip(expected, offers(list(expected)), strict=True)) == expected
