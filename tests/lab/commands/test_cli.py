import re
import shlex

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from fedload.experiment.loading import PRESETS, load_experiment
from fedload_lab.cli import app
from tests.support.commands import CHECKOUT, fedload, refusal

COMMANDS = get_command(app).commands


def require_known_options(line):
    _, name, *words = shlex.split(line, comments=True)
    known = {option for parameter in COMMANDS[name].params for option in parameter.opts}
    assert {word for word in words if word.startswith("--")} <= known | {"--help"}, line


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_of_its_command(name):
    [example] = re.findall(f"Example: (fedload {name}.*)", CliRunner().invoke(app, [name, "--help"]).output)
    require_known_options(example)


@pytest.mark.parametrize(
    "page", [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_the_manuals_commands_and_links_exist(page):
    text = page.read_text()
    for line in re.findall(
        r"^fedload [a-z].*", "\n".join(re.findall(r"```sh(.*?)```", text.replace("\\\n", ""), re.S)), re.M
    ):
        require_known_options(line)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
        ], anchor


def test_a_printed_preset_is_a_starting_file(tmp_path):
    assert [line.split()[0] for line in fedload("presets").splitlines()] == list(PRESETS)
    (tmp_path / "mine.toml").write_text(fedload("presets", "frugal"))
    assert load_experiment(str(tmp_path / "mine.toml")) == load_experiment("frugal")
    assert "Did you mean household?" in refusal("presets", "houshold")


def test_piped_output_is_plain(fleet, tmp_path):
    printed = fedload("run", "frugal", "--data", fleet, "--set", "baselines=[]", "--no-report", cwd=tmp_path)
    assert "round  1" in printed
    assert not re.search("[\x1b\r]", printed)
    assert re.fullmatch(r"fedload [\d.]+\n", fedload("--version"))
