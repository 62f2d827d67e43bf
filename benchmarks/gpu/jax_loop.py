"""Trains a small attention network in JAX. XLA tunes its kernels, and runs them in graphs."""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np

WIDTH, LAYERS, BATCH, LENGTH = 512, 4, 32, 256
Weights = list[list[jax.Array]]


def loss(weights: Weights, state: jax.Array, target: jax.Array) -> jax.Array:
    for asking, widen, narrow in weights:
        state = jax.nn.standardize(state)
        state += jax.nn.softmax(state @ asking @ state.mT / WIDTH**0.5) @ state
        state += jax.nn.gelu(state @ widen) @ narrow
    return jnp.mean((state - target) ** 2)


@jax.jit
def step(weights: Weights, batch: jax.Array) -> tuple[Weights, jax.Array]:
    value, slopes = jax.value_and_grad(loss)(weights, batch, jnp.roll(batch, 1, 1))
    return jax.tree.map(lambda weight, slope: weight - 0.01 * slope, weights, slopes), value


def drawn(*shape: int) -> jax.Array:
    return jax.device_put(random.standard_normal(shape, np.float32) / np.float32(shape[-2] ** 0.5))


random = np.random.default_rng(0)
shapes = (WIDTH, WIDTH), (WIDTH, 4 * WIDTH), (4 * WIDTH, WIDTH)
weights = [[drawn(*shape) for shape in shapes] for _ in range(LAYERS)]
batch = drawn(BATCH, LENGTH, WIDTH)
for number in range(int(sys.argv[1]) + 2):
    if number == 2:
        started = time.perf_counter()
    weights, value = step(weights, batch)
    float(value)
print(f"main loop: {time.perf_counter() - started:.4f} s")
