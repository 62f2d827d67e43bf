"""A language model's decode loop: twelve layers of random weights, with a growing cache of keys."""

import sys
import time

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, silu

VOCABULARY, WIDTH, HEADS, LAYERS, BATCH, PROMPT = 32000, 1024, 16, 12, 8, 64
Cache = tuple[Tensor, Tensor]


def rotated(heads: Tensor, angles: Tensor) -> Tensor:
    first, second = heads.chunk(2, -1)
    return heads * angles.cos() + torch.cat([-second, first], -1) * angles.sin()


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.RMSNorm(WIDTH) for _ in range(2))
        self.project, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.widen, self.narrow = nn.Linear(WIDTH, 8 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, state: Tensor, angles: Tensor, cache: Cache | None) -> tuple[Tensor, Cache]:
        parts = self.project(self.norms[0](state)).unflatten(-1, (3, HEADS, -1))
        query, key, value = parts.permute(2, 0, 3, 1, 4)
        query, key = rotated(query, angles), rotated(key, angles)
        if cache:
            key, value = torch.cat([cache[0], key], 2), torch.cat([cache[1], value], 2)
        attended = scaled_dot_product_attention(query, key, value, is_causal=cache is None)
        state = state + self.mix(attended.transpose(1, 2).flatten(2))
        gate, wide = self.widen(self.norms[1](state)).chunk(2, -1)
        return state + self.narrow(silu(gate) * wide), (key, value)


@torch.inference_mode()
def main(steps: int) -> None:
    torch.manual_seed(0)
    torch.set_default_device("cuda")
    torch.set_default_dtype(torch.bfloat16)
    # cuDNN would compile a plan for each new length of the cache.
    torch.backends.cuda.enable_cudnn_sdp(False)
    embed, head = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, VOCABULARY)
    layers = [Layer() for _ in range(LAYERS)]
    angles = torch.arange(PROMPT + steps + 1)[:, None] * torch.logspace(0, -4, WIDTH // HEADS)
    caches: list[Cache | None] = [None] * LAYERS
    tokens, place = torch.randint(VOCABULARY, (BATCH, PROMPT)), 0
    for step in range(steps + 2):
        if step == 2:
            started = time.perf_counter()
        state, own = embed(tokens), angles[place : place + tokens.shape[1]]
        for number, layer in enumerate(layers):
            state, caches[number] = layer(state, own, caches[number])
        place += tokens.shape[1]
        tokens = head(state[:, -1:]).argmax(-1)
        tokens.tolist()
    print(f"main loop: {time.perf_counter() - started:.4f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]))
