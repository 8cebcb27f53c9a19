import shutil

import numpy as np
import pytest

from metasplice import load_predictor
from metasplice.features.gene_context import COLUMNS, GENE_CONTEXT, LANDMARKS


@pytest.mark.parametrize("carried", [True, False])
def test_any_part_of_a_gene_gets_the_context_of_the_store(tiny_folder, tiny_run, tiny_store, tmp_path, carried):
    model = shutil.copytree(tiny_run / "models" / "m2c", tmp_path / "model")
    predictor = load_predictor(model=model, experiment=tiny_folder / "experiment.yaml")
    if carried:
        predictor.base.score = None  # it must not be needed
    else:
        (model / LANDMARKS).unlink()
    for index, locus in list(enumerate(tiny_store.loci))[::4]:
        found = predictor.channels.dense(locus.widened(-100))[:, -len(COLUMNS) :]
        assert found.any()
        np.testing.assert_array_equal(found, tiny_store.read_locus(GENE_CONTEXT, index, -100))
