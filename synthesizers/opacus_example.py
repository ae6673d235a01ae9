"""A worked adapter for a PyTorch model that stock Opacus trains. Copy it, and swap the model.

Each column is cut into cells, and one softmax layer predicts its cell from the columns before it.
Training is DP-SGD on Poisson batches. Like most Opacus code, it uses the exact number of rows.
"""

import numpy as np
import pandas as pd
import torch
from example import from_cells, to_cells
from opacus import PrivacyEngine
from torch import nn
from torch.nn.functional import cross_entropy, one_hot
from torch.utils.data import DataLoader, TensorDataset


class Autoregressive(nn.Module):
    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.sizes = sizes
        # The first input is a constant, so that the first column has one too.
        self.heads = nn.ModuleList(
            nn.Linear(1 + sum(sizes[:index]), size, bias=False) for index, size in enumerate(sizes)
        )
        for head in self.heads:
            nn.init.zeros_(head.weight)

    def forward(self, cells: torch.Tensor) -> list[torch.Tensor]:
        """Returns each column's logits, given the cells before it."""
        encoded = [one_hot(cells[:, index], size) for index, size in enumerate(self.sizes)]
        inputs = torch.cat([torch.ones(len(cells), 1), *encoded], dim=1)
        return [head(inputs[:, : head.in_features]) for head in self.heads]

    @torch.no_grad()
    def sample(self, rows: int) -> torch.Tensor:
        cells = torch.zeros(rows, len(self.sizes), dtype=torch.long)
        for index in range(len(self.sizes)):
            cells[:, index] = torch.multinomial(self(cells)[index].softmax(dim=1), 1)[:, 0]
        return cells


def synthesize(
    train: pd.DataFrame,
    schema: dict,
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    bins: int = 10,
    epochs: int = 10,
    batch_size: int = 512,
    learning_rate: float = 0.05,
    clip_norm: float = 1.0,
) -> tuple[pd.DataFrame, dict]:
    if seed is not None:  # with none, as in a release, PyTorch is seeded from the system
        torch.manual_seed(seed)
    # Categories and bounds come from the schema. Reading them from `train` would leak.
    columns = schema["columns"]
    names = sorted(columns, key=lambda name: name != schema["target"])  # the target comes first
    cells, sizes = zip(*(to_cells(train[name], columns[name], bins) for name in names), strict=True)
    data = TensorDataset(torch.as_tensor(np.column_stack(cells)))

    model = Autoregressive(list(sizes))
    engine = PrivacyEngine(accountant="rdp")
    private_model, optimizer, batches = engine.make_private_with_epsilon(
        module=model,
        optimizer=torch.optim.Adam(model.parameters(), lr=learning_rate),
        data_loader=DataLoader(data, batch_size=batch_size),
        target_epsilon=0.99 * epsilon,  # it rounds the steps, and can pass its target by 0.7%
        target_delta=delta,
        epochs=epochs,
        max_grad_norm=clip_norm,
    )
    steps = 0
    for _ in range(epochs):
        for (batch,) in batches:
            optimizer.zero_grad()
            logits = private_model(batch)
            sum(map(cross_entropy, logits, batch.T)).backward()
            optimizer.step()
            steps += 1

    model.eval()
    rng = np.random.default_rng(seed)
    drawn = zip(names, model.sample(rows).T.numpy(), strict=True)
    synthetic = {name: from_cells(each, columns[name], bins, rng) for name, each in drawn}
    report = {
        "epsilon_spent": engine.get_epsilon(delta),
        "steps": steps,
        "noise_multiplier": optimizer.noise_multiplier,
    }
    return pd.DataFrame(synthetic), report
