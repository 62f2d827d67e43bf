// A graph whose kernel launches another graph.
__global__ void inner_kernel() {}
__global__ void launch(cudaGraphExec_t graph) { cudaGraphLaunch(graph, cudaStreamGraphFireAndForget); }

template <typename Work>
cudaGraphExec_t capture(cudaStream_t stream, unsigned long long flags, Work work) {
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    work();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&instance, graph, flags);
    return instance;
}

int main() {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    auto inner = capture(stream, cudaGraphInstantiateFlagDeviceLaunch,
                         [&] { inner_kernel<<<1, 1, 0, stream>>>(); });
    cudaGraphUpload(inner, stream);
    cudaGraphLaunch(capture(stream, 0, [&] { launch<<<1, 1, 0, stream>>>(inner); }), stream);
    return cudaDeviceSynchronize() || cudaGetLastError();
}
