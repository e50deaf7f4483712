"""A training loop in PyTorch: eager or compiled, and seed by seed or with seeds under `vmap`."""

import torch
from torch.func import functional_call, stack_module_state, vmap

from benchmarks.training import torch_methods


def trainer(method, make_net, positive, unlabeled, batch_size, seeds, batched, compiled, bfloat16):
    """A function that takes n steps of every seed. On a GPU, each whole step is replayed as one CUDA graph."""
    device, shape = positive.device, (seeds, batch_size) if batched else (batch_size,)
    on_gpu = device.type == "cuda"

    def start():
        parameters = []

        def new(make):
            net = make().to(device)
            if not batched:
                parameters.extend(net.parameters())
                return net
            state = stack_module_state([make().to(device) for _ in range(seeds)])
            parameters.extend(state[0].values())
            apply = vmap(lambda state, x: functional_call(net, state, (x,)), randomness="different")
            return lambda x: apply(state, x)

        loss = torch_methods.BY_NAME[method](new, make_net)
        optimizer = torch.optim.Adam(
            parameters, lr=1e-3, betas=(0.5, 0.999), weight_decay=1e-3, fused=True, capturable=on_gpu
        )
        if method == "bounded":  # it keeps a running average of its weights
            average = [parameter.detach().clone() for parameter in parameters]
            optimizer.register_step_post_hook(
                lambda *_: torch._foreach_lerp_(average, [p.detach() for p in parameters], 0.01)
            )
        return loss, optimizer

    def gather(rows, index):
        return rows.index_select(0, index.flatten()).unflatten(0, shape)

    def batch_loss(loss, pos_index, unl_index):
        unl = gather(unlabeled, unl_index)
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False):
            return loss(torch.cat([gather(positive, pos_index), unl], len(shape) - 1), unl)

    if compiled:
        # Each seed may be compiled anew, and past the limit PyTorch would quietly run it eagerly.
        torch._dynamo.config.recompile_limit = 8 + seeds
        batch_loss = torch.compile(batch_loss)
    runs = [start() for _ in range(1 if batched else seeds)]

    def step(loss, optimizer, pos_index, unl_index):
        optimizer.zero_grad()
        batch_loss(loss, pos_index, unl_index).backward()
        optimizer.step()

    def draw(*count):
        return [torch.randint(len(rows), (*count, *shape), device=device) for rows in (positive, unlabeled)]

    def train(n):
        for run in runs:
            for indices in zip(*draw(n), strict=True):
                step(*run, *indices)

    return _replayed(lambda: [step(*run, *draw()) for run in runs]) if on_gpu else train


def _replayed(step):
    """A function that replays `step` n times, with no Python between its kernels."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # PyTorch wants a few steps on a side stream first
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def train(n):
        for _ in range(n):
            graph.replay()
        torch.cuda.synchronize()

    return train
