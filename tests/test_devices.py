import os
import socket
import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest

import pujax
from pujax import training
from pujax.intensity import rivals
from pujax.nets import MLP

SCRIPT = """
import sys, jax, numpy as np
folder, *cluster = sys.argv[1:]
if cluster:
    address, rank = cluster
    loopback = {"coordinator_bind_address": address, "cluster_detection_method": "deactivate"}
    jax.distributed.initialize(address, 2, int(rank), **loopback)
import pujax
rows = np.load(f"{folder}/rows.npz")
model = pujax.fit(rows["pos"], rows["unl"], method="pan", net=pujax.nets.MLP((8,)), seeds=6, steps=120)
np.savez(f"{folder}/{jax.process_index()}.npz", scores=pujax.scores(model, rows["pos"]), devices=jax.device_count())
"""


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.slow
def test_four_devices_give_each_seeds_own_result(processes, pu, tmp_path):
    np.savez(tmp_path / "rows.npz", pos=pu[0], unl=pu[1])
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(4 // processes), "GLOO_SOCKET_IFNAME": "lo"}
    commands = [
        [sys.executable, "-c", SCRIPT, tmp_path, *[address, str(i)] * (processes > 1)] for i in range(processes)
    ]
    children = [subprocess.Popen(command, env=env) for command in commands]
    try:
        expected = pujax.scores(pujax.fit(*pu, method="pan", net=MLP((8,)), seeds=6, steps=120), pu[0])
        assert [child.wait(120) for child in children] == [0] * processes
    finally:
        for child in children:
            child.kill()
    for i in range(processes):
        result = np.load(tmp_path / f"{i}.npz")
        assert result["devices"] == 4
        np.testing.assert_allclose(result["scores"], expected, atol=2e-3)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_programs_lower_for_accelerators(platform, data):
    def train(keys):
        run = partial(training.train, method=pujax.methods.PAN(), data=data, steps=10)
        return jax.vmap(run)(keys).history

    def smooth(total):
        return rivals.link_paths(rivals.Counts(total, total + 1), np.float32([4, 2]))

    for function, argument in (train, jax.random.split(jax.random.key(0))), (smooth, np.ones((16, 16), np.float32)):
        assert "dot_general" in jax.export.export(jax.jit(function), platforms=[platform])(argument).mlir_module()
