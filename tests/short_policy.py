"""A policy that requires little, so that a real run reaches a decision in seconds."""

# One privacy audit stands for all, since each run would repeat the games' hundred fits.
FEW = ("budget_respected",)
CONFTEST = f"from synthgate.model import policy\npolicy.ALWAYS = {FEW}\n"
POLICY = '[tool.synthgate.policy]\nepsilon = 3\nuses = ["prediction"]\n'
USEFUL = "def test_useful_for_prediction(audit):\n    audit.require(claims.useful_for_prediction{})"
OWN = "def test_mine(audit):\n    audit.require(claims.holds, measure=lambda *_: {}, at_least=1)\n"
WAIVER = """
[[tool.synthgate.waivers]]
audit = "{}"
synthesizer = "{}"
dataset = "clinic"
reason = "It is planted."
"""
REQUIRED = "budget or useful"


def prepare(project):
    project.write("conftest.py", CONFTEST)
    project.configure(POLICY)
    project.declare_domain()
    project.plant("good", "diluted", kept=1)
    project.plant("poor", "diluted", kept=0)
