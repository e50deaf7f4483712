"""pujax's nets in PyTorch."""

import torch
from torch import nn
from torch.nn.functional import linear


def mlp(width, hidden):
    layers = [nn.Flatten()]
    for n_in, n_out in zip((width, *hidden), hidden, strict=False):
        layers += [nn.Linear(n_in, n_out), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear((width, *hidden)[-1], 1), nn.Flatten(0))


class Critic(nn.Module):
    """An MLP that learns from the first two thirds of a batch, and passes the last third's gradient to its rows."""

    def __init__(self, width, hidden):
        super().__init__()
        self.layers = mlp(width, hidden)

    def forward(self, x):
        learned, passed = x.tensor_split([2 * len(x) // 3])
        for layer in self.layers:
            frozen = isinstance(layer, nn.Linear)
            passed = linear(passed, layer.weight.detach(), layer.bias.detach()) if frozen else layer(passed)
        return torch.cat([self.layers(learned.detach()), passed])


def conv_net():
    layers = []
    for shape in (3, 96, 3), (96, 96, 3, 2), (96, 192, 1), (192, 10, 1):
        layers += [nn.Conv2d(*shape), nn.ReLU(inplace=True)]
    head = nn.Linear(1960, 1000, bias=False), nn.BatchNorm1d(1000), nn.ReLU(), nn.Linear(1000, 1)
    return nn.Sequential(ChannelsFirst(), *layers, nn.Flatten(), *head, nn.Flatten(0))


class ChannelsFirst(nn.Module):
    """A view, so the memory stays channels-last, which is PyTorch's faster layout."""

    def forward(self, x):
        return x.permute(0, 3, 1, 2) * 4 - 2


class TextCNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.out = nn.Embedding(10_000, 100), nn.BatchNorm1d(100), nn.Linear(100, 1)
        self.convs = nn.ModuleList(nn.Conv2d(100, 100, (size, 1), padding=(size // 2, 0)) for size in (5, 3))

    def forward(self, tokens):
        present = (tokens > 0)[:, None, :, None]
        x = self.embed(tokens[..., None]).permute(0, 3, 1, 2) * present  # channels-last, as above
        for conv in self.convs:
            x = torch.relu(conv(x)) * present
        return self.out(self.norm(x.sum((2, 3)) / present.sum((2, 3)).clamp(min=1)))[:, 0]
