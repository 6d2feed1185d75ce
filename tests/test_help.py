import shlex

import pytest
from runs import SMALL

from sheafpinn.commands.help import COMMANDS
from sheafpinn.runner.config.compose import compose_config, hydra_session


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_lists_its_keys_and_two_examples_that_compose(cli, command):
    code, out, _ = cli(command, "--help")
    with hydra_session():
        keys = set(compose_config(command, []).values) - {"workers", "tracker"}
    assert code == 0 and all(f"  {key}=" in out or f"  {key}.KEY" in out for key in keys)
    assert "output_dir=outputs" in out
    first, second = out.split("examples:\n")[1].splitlines()
    for example in (first, second):
        assert cli(*shlex.split(example)[1:], "--cfg", "job")[0] == 0


def test_a_result_is_printed_once(cli):
    _, out, err = cli("train", *SMALL)
    assert (out + err).count(" validation, ") == 1
