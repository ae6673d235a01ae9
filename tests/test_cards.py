import sys

import pytest

from synthgate.cards.workspace import Workspace
from synthgate.engine.environments import Resolver
from synthgate.errors import InputError
from synthgate.session.selection import Pair, Selection

MINE = 'adapter = "example.py"\n'


def test_a_card_inherits_from_the_builtin_that_it_names(project):
    card = 'adapter = "dp-vae-opacus"\ncaveats = ["Ours."]\n[params]\nepochs = 3'
    project.write("synthesizers/short.toml", card)
    workspace = Workspace.open(project.root)
    short, stock = workspace.synthesizer("short"), workspace.synthesizer("dp-vae").card
    assert short.function == "synthesize_with_opacus"
    assert short.card.params == stock.params | {"epochs": 3}
    assert short.card.caveats == [*stock.caveats, "Ours."]
    assert short.card.params_for("large") == short.card.params


def test_another_version_of_a_builtins_library_keeps_its_other_requirements(project):
    project.write(
        "synthesizers/old.toml", 'adapter = "mwem"\nrequires = ["SmartNoise_Synth==1.0.6"]'
    )
    card = Workspace.open(project.root).synthesizer("old").card
    assert card.requires == ["SmartNoise_Synth==1.0.6", "packaging"]


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ("", "'adapter' is missing"),
        ("adapter = mine", "not valid TOML"),
        ('adapter = "absent.py:fit"', "does not exist"),
        ('adapter = "dp-vea"', "Did you mean 'dp-vae'"),
        ('adapter = "dp-vae"\n[params]\nepoch = 3', "Did you mean 'epochs'"),
        (MINE + "require = []", "Did you mean 'requires'"),
        (MINE + 'gpu = "yes"', "gpu: Input should be a valid boolean"),
        (MINE + "[params]\nepsilon = 0", "synthgate sets 'epsilon'"),
        (MINE + "[sizes]\na.bins = 1\nb.bins = 1", "two sizes have the same parameters"),
        (MINE + 'upgrade_of = "bad"', "names this card"),
        (MINE + f'requires = ["numpy<1"]\npython = "{sys.executable}"', "pip install 'numpy<1'"),
        (MINE + 'python = "absent/python"', "does not run"),
    ],
)
def test_a_bad_synthesizer_card_is_explained(project, card, message):
    project.write("synthesizers/bad.toml", card)
    with pytest.raises(InputError, match=message):
        Resolver().resolve(Workspace.open(project.root).synthesizer("bad"), "cpu", print)


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ('target = "y"', "add path ="),
        ('builtin = "adul"', "Did you mean 'adult'"),
        ('builtin = "iris"\ndrop = ["species"]', "the target is also in drop"),
        ('builtin = "iris"\ncolumns.sepal_width.bound = [0, 1]', "Did you mean 'bounds'"),
        ('builtin = "iris"\ncolumns.sepal_width.bounds = [1, 0]', "the lower one first"),
        ('builtin = "iris"\ncolumns.sepal_width.bounds = [0, inf]', "finite number"),
    ],
)
def test_a_bad_dataset_card_is_explained(project, card, message):
    project.write("fixtures/bad.toml", card)
    with pytest.raises(InputError, match=message):
        Workspace.open(project.root).dataset_card("bad")


def test_a_waiver_needs_a_reason_and_can_be_narrowed_to_one_argument(project):
    waiver = '[[tool.synthgate.waivers]]\naudit = "a"\nsynthesizer = "s"\ndataset = "d"\n'
    project.configure(waiver + 'reason = " "')
    with pytest.raises(InputError, match="reason"):
        Workspace.open(project.root)
    project.configure(waiver + 'reason = "Known."\narguments = { epsilon = 1 }')
    workspace = Workspace.open(project.root)
    assert workspace.waiver_for("a", "s", "d", {"epsilon": 1.0}).reason == "Known."
    assert workspace.waiver_for("a", "s", "d", {"epsilon": 10}) is None
    assert workspace.waiver_for("a", "s", "other", {"epsilon": 1}) is None


def test_naming_one_side_takes_the_other_from_the_default_selection(project):
    selection = Selection(Workspace.open(project.root), [], ["clinic"])
    assert selection.pairs_for("contract") == {
        Pair("bayes-tree", "clinic"): "standard",
        Pair("privbayes", "clinic"): "standard",
        Pair("dp-vae-medium", "clinic"): "standard",
        Pair("dp-vae", "clinic"): "standard",
    }


@pytest.mark.parametrize(("option", "profile"), [(None, "quick"), ("paper", "paper")])
def test_the_option_overrides_an_entrys_profile(project, option, profile):
    selection = Selection(Workspace.open(project.root), [], [], option)
    pair = Pair("dp-vae", "adult-reduced")
    assert selection.pairs_for("model_size_invariance") == {pair: profile}
