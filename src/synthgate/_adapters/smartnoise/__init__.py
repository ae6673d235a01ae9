"""The synthesizers of smartnoise-synth."""

from functools import partial

from . import careful, defaults

aim = partial(careful.synthesize, "aim")
dp_ctgan = partial(careful.synthesize, "dpctgan")
dp_gan = partial(careful.synthesize, "dpgan")
mst = partial(careful.synthesize, "mst")
mwem = partial(careful.synthesize, "mwem")
pac_synth = partial(careful.synthesize, "pacsynth")
pate_ctgan = partial(careful.synthesize, "patectgan")
pate_gan = partial(careful.synthesize, "pategan")

aim_with_defaults = partial(defaults.synthesize, "aim")
dp_ctgan_with_defaults = partial(defaults.synthesize, "dpctgan")
mst_with_defaults = partial(defaults.synthesize, "mst")
pate_ctgan_with_defaults = partial(defaults.synthesize, "patectgan")
