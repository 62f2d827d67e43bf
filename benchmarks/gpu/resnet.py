"""Trains ResNet-50 on random images, after cuDNN has timed its kernels to choose among them."""

import sys
import time

import torch
from torchvision.models import resnet50

torch.manual_seed(0)
torch.backends.cudnn.benchmark = True
with torch.device("cuda"):
    model = resnet50()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for step in range(int(sys.argv[1]) + 2):
    if step == 2:
        torch.cuda.synchronize()
        started = time.perf_counter()
    images = torch.randn(32, 3, 224, 224, device="cuda")
    labels = torch.randint(1000, (32,), device="cuda")
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()
torch.cuda.synchronize()
print(f"main loop: {time.perf_counter() - started:.4f} s")
