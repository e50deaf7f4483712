"""Each published method's step in PyTorch, with the work that pujax's does.

A method takes `new(make)`, which builds a net that will be trained, and returns its loss on a batch. The players'
losses are summed, so that one backward pass serves. Rows lie along the last axis of the logits; any axis before it is
the seeds, over which the losses are summed too.
"""

import math

import torch
from torch import nn
from torch.nn.functional import logsigmoid, relu, softplus

from benchmarks.training.torch_nets import Critic, mlp

PRIOR = 0.5
LABELED_FRACTION = 0.05


def mean(values):
    return values.mean(-1, keepdim=True)


def total(values):
    return values.sum(-1, keepdim=True)


def pan(new, make_net, lam=2e-3, eps=0.01):
    d, c = new(make_net), new(make_net)

    def loss(x, unl):
        d_pos, d_unl = torch.sigmoid(d(x)).chunk(2, -1)
        c_unl = torch.sigmoid(c(unl))
        margin = torch.log(1 - d_unl + eps) - torch.log(1 - mean(d_unl)).detach()
        fit = torch.log(d_pos + eps) + relu(margin)
        odds, reward = torch.log(1 - c_unl + eps) - torch.log(c_unl + eps), 2 * d_unl - 1
        return mean(odds * reward.detach() - fit - lam * odds.detach() * reward).sum()

    return loss


def risk(surrogate, non_negative):
    def method(new, make_net):
        net = new(make_net)

        def loss(x, _):
            pos, unl = net(x).chunk(2, -1)
            positive, negative = PRIOR * mean(surrogate(-pos)), mean(surrogate(unl)) - PRIOR * mean(surrogate(pos))
            both = positive + negative
            return (torch.where(negative >= 0, both, -negative) if non_negative else both).sum()

        return loss

    return method


def two_class(logits):
    first, second = logits.chunk(2, -1)
    return mean(softplus(-first) + softplus(second)).sum()


def naive(new, make_net):
    net = new(make_net)
    return lambda x, _: two_class(net(x))


def bounded(new, make_net):
    net = new(make_net)

    def loss(x, _):
        log_ratio_pos, log_ratio_unl = (logsigmoid(net(x)) - math.log(PRIOR)).chunk(2, -1)
        return mean(softplus(-log_ratio_pos) + softplus(log_ratio_unl)).sum()

    return loss


def agan(new, make_net):
    d, c = new(make_net), new(make_net)

    def loss(x, unl):
        (d_pos, d_unl), c_unl = d(x).chunk(2, -1), c(unl)
        picked, reward = torch.rand_like(c_unl) < torch.sigmoid(c_unl), softplus(d_unl)
        d_loss = mean(softplus(-d_pos)) + total(picked * reward) / total(picked).clamp(min=1)
        return (d_loss - mean(picked * (reward - mean(reward)).detach() * logsigmoid(c_unl))).sum()

    return loss


def pmpu(new, make_net):
    net, teacher = new(make_net), new(lambda: make_net().requires_grad_(False))

    def loss(x, _):
        (pos, unl), (taught_pos, taught_unl) = net(x).chunk(2, -1), teacher(x).chunk(2, -1)
        quartile = taught_pos.sort(-1).values[..., pos.shape[-1] // 4, None]
        positive, negative = (taught_unl >= quartile) & (taught_unl > 0), taught_unl <= 0
        on_positives = total(relu(1 - pos) + positive * relu(1 - unl)) / (pos.shape[-1] + total(positive))
        return (on_positives + total(negative * relu(1 + unl)) / total(negative).clamp(min=1)).sum()

    return loss


# The rest take flat rows.


def genpu(new, make_net, width=784):
    def generator():
        hidden = nn.Linear(64, 256), nn.LeakyReLU(0.2), nn.Linear(256, 256), nn.LeakyReLU(0.2)
        return nn.Sequential(*hidden, nn.Linear(256, width), nn.Tanh())

    generators, c = [new(generator), new(generator)], new(make_net)
    d_pos, d_neg, d_unl = (new(lambda hidden=hidden: Critic(width, hidden)) for hidden in ((), (), (256, 256)))

    def judged(critic, real, fakes):
        """The critic's loss, and its logits on the fakes for the generators'."""
        on_real, on_fakes, for_generators = critic(torch.cat([real, fakes.detach(), fakes], -2)).chunk(3, -1)
        return mean(softplus(-on_real) + softplus(on_fakes)), for_generators

    def loss(x, unl):
        real, made = 2 * x - 1, [g(torch.randn(*unl.shape[:-1], 64, device=x.device)) for g in generators]
        pos, fakes = real.chunk(2, -2)[0], torch.cat(made, -2)
        games = (d_pos, pos, made[0]), (d_neg, pos, made[1]), (d_unl, real, fakes)
        critics, (as_pos, as_neg, as_unl) = zip(*(judged(*game) for game in games), strict=True)
        fooling = mean(0.01 * softplus(-as_pos) + softplus(as_neg)) + 2 * mean(softplus(-as_unl))
        return (sum(critics) + fooling).sum() + two_class(c((fakes.detach() + 1) / 2)) / 2

    return loss


def beta_weights(like, concentration):
    """By the same closed form as pujax's, which a CUDA graph can hold."""
    radial, turn = torch.rand_like(like), torch.rand_like(like)
    tangent = torch.expm1(-torch.log1p(-radial) / concentration).sqrt() * torch.cos(2 * math.pi * turn)
    return (1 + tangent.atan().sin()) / 2


def vpu(new, make_net):
    net = new(make_net)

    def loss(x, rows):
        weight = beta_weights(rows[..., 0], 0.3)
        mixtures = torch.lerp(rows, x.chunk(2, -2)[0], weight[..., None])
        pos, unl, mixed = logsigmoid(net(torch.cat([x, mixtures], -2))).chunk(3, -1)
        consistency = (torch.log(weight + (1 - weight) * unl.exp()) - mixed) ** 2
        return (unl.logsumexp(-1, keepdim=True) + mean(0.3 * consistency - pos)).sum()

    return loss


def distpu(new, make_net):
    net = new(make_net)

    def cross_entropy(logits, targets):
        return mean(softplus(logits) - targets * logits)

    def loss(x, rows):
        weight, m = beta_weights(rows[..., 0], 6.0), rows.shape[-2]
        mixtures = torch.lerp(rows, x[..., m - 1 : -1, :], weight[..., None])
        pos, unl, mixed = net(torch.cat([x, mixtures], -2)).chunk(3, -1)
        labels = torch.cat([torch.ones_like(pos), unl.sigmoid().detach()], -1)
        targets = torch.lerp(labels[..., m:], labels[..., m - 1 : -1], weight)
        misfit = 2 * PRIOR * (1 - mean(pos.sigmoid())) + (mean(unl.sigmoid()) - PRIOR).abs()
        entropies = 4e-3 * cross_entropy(unl, unl.sigmoid()) + 0.04 * cross_entropy(mixed, mixed.sigmoid())
        return (misfit + entropies + cross_entropy(mixed, targets)).sum()

    return loss


def lbe(new, make_net, width=784):
    classifier, propensity = new(make_net), new(lambda: mlp(width, ()))

    def loss(x, _):
        (h_pos, h_unl), (eta_pos, eta_unl) = classifier(x).chunk(2, -1), propensity(x).chunk(2, -1)
        hidden = torch.sigmoid(h_unl + logsigmoid(-eta_unl)).detach()
        on_unl = hidden * (logsigmoid(h_unl) + logsigmoid(-eta_unl)) + (1 - hidden) * logsigmoid(-h_unl)
        return -mean(logsigmoid(h_pos) + logsigmoid(eta_pos) + (1 / LABELED_FRACTION - 1) * on_unl).sum()

    return loss


BY_NAME = {
    **{method.__name__: method for method in (pan, agan, pmpu, genpu, vpu, distpu, lbe, naive, bounded)},
    "upu": risk(torch.sigmoid, non_negative=False),
    "nnpu": risk(torch.sigmoid, non_negative=True),
    "nnpusb": risk(softplus, non_negative=True),
}
