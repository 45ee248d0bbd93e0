"""Our V-JEPA 2 against the one in transformers, with the real weights."""

import numpy as np
import pytest
import torch
import transformers
from helpers import read_all

from artstvg_cli.models.images import resize
from artstvg_cli.models.vjepa import VJepa
from artstvg_cli.runtime.device import CPU_FP32, choose_runtime
from artstvg_cli.search.when.actions import V_JEPA, ActionConfig

SIDE_PX, FRAMES = ActionConfig.side_px, ActionConfig.frames


@torch.inference_mode()
def test_it_is_v_jepa_and_at_the_default_precision_is_near_it(video_model, bikes):
    frames = [resize(x.rgb, SIDE_PX, SIDE_PX) for x in read_all(bikes)[80:136:7]]
    clips = torch.from_numpy(np.stack([frames, frames[::-1]]))
    theirs = transformers.VJEPA2ForVideoClassification.from_pretrained(
        video_model, crop_size=SIDE_PX
    )
    processor = transformers.AutoVideoProcessor.from_pretrained(video_model)
    pixels = processor(
        [*clips[:1].movedim(-1, 2)], do_resize=False, do_center_crop=False, return_tensors="pt"
    )
    tokens = theirs.vjepa2(pixels["pixel_values_videos"], skip_predictor=True).last_hidden_state
    expected = theirs.pooler(tokens)
    del theirs
    exact = VJepa(V_JEPA, CPU_FP32, SIDE_PX, FRAMES).embed_clips(clips[:1])
    assert exact == pytest.approx(expected, abs=1e-3)
    fast = VJepa(V_JEPA, choose_runtime("cpu"), SIDE_PX, FRAMES).embed_clips(clips)
    forwards, backwards = torch.cosine_similarity(fast, expected)
    assert forwards > 0.97 and backwards < forwards - 0.05
