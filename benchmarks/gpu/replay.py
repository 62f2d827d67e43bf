"""Replays a transformer of half-precision weights as one CUDA graph."""

import sys
import time

import torch

torch.manual_seed(0)
torch.set_default_device("cuda")
torch.set_default_dtype(torch.float16)
torch.set_grad_enabled(False)
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 12, enable_nested_tensor=False).eval()
batch = torch.randn(8, 256, 1024)
for _ in range(3):
    model(batch)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = model(batch)
graph.replay()
torch.cuda.synchronize()
started = time.perf_counter()
for _ in range(int(sys.argv[1])):
    batch.normal_()
    graph.replay()
    result[0, 0, 0].item()
print(f"main loop: {time.perf_counter() - started:.4f} s")
