"""PAN's released form in PyTorch, step for step as `pujax.methods.PAN` takes it, in float32."""

import copy

import torch
from torch import nn
from torch.func import functional_call, stack_module_state, vmap


def mlp(width, hidden, input_dropout=0.0):
    layers = [nn.Flatten(), *([nn.Dropout(input_dropout)] if input_dropout else [])]
    for n_in, n_out in zip((width, *hidden), hidden, strict=False):
        layers += [nn.Linear(n_in, n_out), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(hidden[-1], 1), nn.Flatten(0))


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


def loss(d_logits, c_logits, lam=2e-3, eps=0.01):
    """Both players' losses, summed so that one backward pass serves. Any leading axis is the seeds."""
    d_pos, d_unl = torch.sigmoid(d_logits).chunk(2, dim=-1)
    c = torch.sigmoid(c_logits)
    margin = torch.log(1 - d_unl + eps) - torch.log(1 - d_unl.mean(-1, keepdim=True)).detach()
    fit = torch.log(d_pos + eps) + torch.relu(margin)
    odds, reward = torch.log(1 - c + eps) - torch.log(c + eps), 2 * d_unl - 1
    return (odds * reward.detach() - fit - lam * odds.detach() * reward).mean(-1).sum()


def adam(parameters):
    return torch.optim.Adam(parameters, lr=1e-3, betas=(0.5, 0.999), weight_decay=1e-3, fused=True)


def trainer(make_net, positive, unlabeled, batch_size, seeds, batched, compiled):
    """A function that takes n steps of every seed: one seed after another, or all together if `batched`."""
    device = positive.device

    def one_seed():
        d, c = make_net().to(device), make_net().to(device)
        return d, c, adam([*d.parameters(), *c.parameters()])

    def all_seeds():
        template = copy.deepcopy(make_net()).to("meta")
        d, c = (stack_module_state([make_net().to(device) for _ in range(seeds)]) for _ in range(2))
        apply = vmap(lambda state, x: functional_call(template, state, (x,)), randomness="different")
        return (lambda x: apply(d, x)), (lambda x: apply(c, x)), adam([*d[0].values(), *c[0].values()])

    axis = 1 if batched else 0
    shape = (seeds, batch_size) if batched else (batch_size,)

    def gather(rows, index):
        return rows.index_select(0, index.flatten()).unflatten(0, shape)

    def batch_loss(d, c, pos_index, unl_index):
        unl = gather(unlabeled, unl_index)
        return loss(d(torch.cat([gather(positive, pos_index), unl], axis)), c(unl))

    if compiled:
        torch.compiler.reset()
        batch_loss = torch.compile(batch_loss, mode="reduce-overhead" if device.type == "cuda" else None)
    runs = [all_seeds()] if batched else [one_seed() for _ in range(seeds)]

    def train(n):
        for d, c, optimizer in runs:
            indices = (torch.randint(len(rows), (n, *shape), device=device) for rows in (positive, unlabeled))
            for pos_index, unl_index in zip(*indices, strict=True):
                optimizer.zero_grad()
                batch_loss(d, c, pos_index, unl_index).backward()
                optimizer.step()
        if device.type == "cuda":
            torch.cuda.synchronize()

    return train
