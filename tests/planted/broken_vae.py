"""The built-in DP-VAE with one planted privacy bug."""

from unittest.mock import patch

from _synthgate_adapters.dp_vae import adapter, tuned


def synthesize(train, schema, *, bug, seed, **settings):
    calibrate = adapter.calibrate

    def miscalibrated(schedule, *arguments):
        sigma, spent = calibrate(schedule, *arguments)
        factor = {"no noise": 0, "noise over the batch": 1 / schedule.batch_size}.get(bug, 1)
        return sigma * factor, spent

    clip = (lambda *_: None) if bug == "no clipping" else tuned._clip
    with patch.object(adapter, "calibrate", miscalibrated), patch.object(tuned, "_clip", clip):
        return adapter.synthesize([train], schema, seeds=[seed], **settings)[0]
