"""PyTorch on the CPU: trains a small convolutional network on random images, and evaluates it."""

import sys

import torch
from torch import nn


def stage(inputs: int, outputs: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))


torch.manual_seed(0)
head = nn.Flatten(), nn.Linear(2048, 256), nn.GELU(), nn.Linear(256, 10)
model = nn.Sequential(stage(3, 32), stage(32, 64), stage(64, 128), *head)
optimizer = torch.optim.Adam(model.parameters())
for step in range(int(sys.argv[1])):
    images, labels = torch.randn(64, 3, 32, 32), torch.randint(10, (64,))
    optimizer.zero_grad()
    nn.functional.cross_entropy(model.train()(images), labels).backward()
    optimizer.step()
    if step % 10 == 9:
        with torch.inference_mode():
            print(int(model.eval()(torch.randn(256, 3, 32, 32)).argmax(1).sum()))
