import torch

from app.core.tabular.backbones.layers import Dense
from app.core.tabular.optimisation import BETAS, Descent


def test_descent_is_adamw_with_a_running_average():
    ours, theirs = (Dense(3, 2, torch.Generator().manual_seed(1)) for _ in range(2))
    descent, average = Descent(ours, rate=0.05, decay=0.1, memory=5), torch.zeros(2, 3)
    optimiser = torch.optim.AdamW(theirs.parameters(), lr=0.05, betas=BETAS, weight_decay=0.1)
    for step, values in enumerate(torch.randn(20, 8, 3, generator=torch.Generator().manual_seed(0))):
        descent.step((ours(values) - 1).square().mean())
        optimiser.zero_grad()
        (theirs(values) - 1).square().mean().backward()
        optimiser.step()
        average += (theirs.weight.detach() - average) * max(1 / 5, 4 / (step + 4))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    torch.testing.assert_close(descent.average.weight, average)
