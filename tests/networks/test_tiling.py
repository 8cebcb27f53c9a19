from hypothesis import given
from hypothesis import strategies as st

from metasplice.networks.tiling import even_tiles, standard_tiles


@given(st.integers(1, 5000), st.integers(1, 600), st.sampled_from([even_tiles, standard_tiles]))
def test_tiles_cover_the_length_and_no_more(length, longest, tiling):
    tiles = tiling(length, longest)
    assert {at for start, end in tiles for at in range(start, end)} == set(range(length))
    assert max(end - start for start, end in tiles) <= longest
    assert sum(end - start for start, end in tiles) <= length + longest // 16


def test_genes_of_any_length_need_only_a_few_compiled_convolutions():
    assert len({end - start for length in range(256, 20_000) for start, end in standard_tiles(length, 4096)}) == 5
    assert len({end - start for length in range(1, 256) for start, end in standard_tiles(length, 4096)}) == 8
