import pytest
import torch

from app.core.arrays import at, dots
from app.core.linear import grouped, positions, rising_order


@pytest.mark.parametrize("size", [0, 1, 500])
def test_the_quick_routines_give_what_torchs_own_do(size, device):
    generator = torch.Generator().manual_seed(0)
    key = (2 * torch.randint(20, (size,), generator=generator, dtype=torch.int32)).to(device)  # odd keys stay empty
    order, starts = grouped(key, 41)
    assert order.tolist() == key.argsort(stable=True).tolist()
    assert starts.tolist() == [int((key < value).sum()) for value in range(41)]
    assert positions(key > 10).tolist() == (key > 10).nonzero().flatten().tolist()
    left, right = torch.randn(2, 41, 3, generator=generator).to(device)
    assert torch.equal(at(left, key[:, None]), left.take(key[:, None].long()))
    torch.testing.assert_close(dots(left, right), torch.linalg.vecdot(left, right))


@pytest.mark.parametrize("kind", [torch.float32, torch.float64])
def test_floats_are_ordered_as_a_stable_sort_orders_them(kind, device):
    values = torch.randn(100_000, generator=torch.Generator().manual_seed(0), dtype=kind).round(decimals=1).to(device)
    assert values[values == 0].signbit().unique().tolist() == [False, True]
    assert torch.equal(rising_order(values), values.argsort(stable=True))
