"""A small transformer language model on random tokens: training, or inference at varying shapes."""

import argparse
import random
import time
from collections.abc import Callable

import phasepoint
import torch

VOCABULARY, WIDTH, LAYERS = 8192, 512, 4
WARM_UP_STEPS = 3


def make_model() -> torch.nn.Module:
    layer = torch.nn.TransformerEncoderLayer(WIDTH, 8, 4 * WIDTH, batch_first=True)
    return torch.nn.Sequential(
        torch.nn.Embedding(VOCABULARY, WIDTH),
        torch.nn.TransformerEncoder(layer, LAYERS),
        torch.nn.Linear(WIDTH, VOCABULARY),
    ).to("cuda", torch.bfloat16)


def training_step(model: torch.nn.Module) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step() -> None:
        tokens = torch.randint(VOCABULARY, (16, 129), device="cuda")
        logits = model(tokens[:, :-1])
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def inference_step(model: torch.nn.Module) -> Callable[[], None]:
    model.eval()
    requests = random.Random(0)

    def step() -> None:
        shape = (requests.randint(1, 16), min(512, 8 + int(requests.lognormvariate(4, 1))))
        with torch.inference_mode():
            logits = model(torch.randint(VOCABULARY, shape, device="cuda"))
            logits[:, -1].argmax(dim=-1).tolist()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=("train", "infer"))
    parser.add_argument("steps", type=int)
    args = parser.parse_args()
    torch.manual_seed(0)
    step = (training_step if args.mode == "train" else inference_step)(make_model())
    for _ in range(WARM_UP_STEPS):
        step()
    torch.cuda.synchronize()
    phasepoint.begin()
    started = time.perf_counter()
    for _ in range(args.steps):
        step()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - started
    phasepoint.end()
    print(f"main loop: {seconds:.4f} s")


if __name__ == "__main__":
    main()
