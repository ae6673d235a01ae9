"""The synthesizers of smartnoise-synth."""

from functools import partial

from ..bins import with_bins
from . import careful, defaults

aim = partial(with_bins, partial(careful.synthesize, "aim"))
dp_ctgan = partial(careful.synthesize, "dpctgan")
dp_gan = partial(careful.synthesize, "dpgan")
mst = partial(with_bins, partial(careful.synthesize, "mst"))
mwem = partial(with_bins, partial(careful.synthesize, "mwem"))
pac_synth = partial(with_bins, partial(careful.synthesize, "pacsynth"))
pate_ctgan = partial(careful.synthesize, "patectgan")
pate_gan = partial(careful.synthesize, "pategan")

aim_with_defaults = partial(defaults.synthesize, "aim")
dp_ctgan_with_defaults = partial(defaults.synthesize, "dpctgan")
mst_with_defaults = partial(defaults.synthesize, "mst")
pate_ctgan_with_defaults = partial(defaults.synthesize, "patectgan")
