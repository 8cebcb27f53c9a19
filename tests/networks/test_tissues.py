import numpy as np
import pytest
import torch

from metasplice import MetaSpliceConfig, MetaSpliceModel
from metasplice.networks.meta import centre
from metasplice.networks.scoring import score_logits


def model_and_inputs(length, trained=True, **config):
    torch.manual_seed(0)
    model = MetaSpliceModel(MetaSpliceConfig(2, width=8, words=True, tissues=5, **config)).requires_grad_(False)
    model.tissue_encoder.tpm.uniform_(1, 50)
    for parameter in model.parameters() if trained else ():
        parameter += 0.02 * torch.randn_like(parameter)
    span = length + 2 * model.base_reach
    return model, (torch.randint(5, (1, span)), torch.randn(1, span, 2) - 4, torch.rand(1, span, 2))


@pytest.mark.parametrize("config", [{}, {"factors": 7}, {"blend": "probability"}])
def test_untrained_it_is_the_base_model_in_every_tissue(config):
    model, inputs = model_and_inputs(20, trained=False, **config)
    logits = model.logits(*inputs, tissues=model.tissue_encoder())
    torch.testing.assert_close(logits, centre(inputs[1], 20)[:, :, None].expand(1, 20, 5, 2))


@pytest.mark.parametrize("factors", [0, 7])
def test_many_tissues_score_as_each_alone_and_no_tissue_as_their_average(factors):
    model, inputs = model_and_inputs(20, factors=factors)
    vectors = model.tissue_encoder()
    together = model.logits(*inputs, tissues=vectors)
    alone = torch.cat([model.logits(*inputs, tissues=vector[None]) for vector in vectors], dim=2)
    torch.testing.assert_close(together, alone)
    torch.testing.assert_close(together.mean(2), model.logits(*inputs))
    assert together.std(2).mean() > 0.01


def test_short_windows_and_long_tiles_score_alike():
    model, inputs = model_and_inputs(200)
    sequence = [[tensor[0].numpy() for tensor in inputs]]
    short, long = (next(score_logits(model, sequence, tile, model.tissue_encoder())) for tile in (16, 256))
    np.testing.assert_allclose(short, long, atol=1e-4)


def test_a_sample_with_a_tissue_s_expression_is_that_tissue():
    encoder = model_and_inputs(1, factors=7)[0].tissue_encoder
    torch.testing.assert_close(encoder(encoder.tpm[[3]]), encoder()[[3]])
    torch.testing.assert_close(
        encoder(torch.full((1, 7), torch.nan)), encoder(encoder.tpm.log1p().mean(0)[None].expm1())
    )
