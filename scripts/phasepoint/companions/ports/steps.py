"""oneapi-agent-toolkit's nine steps, as `steps.json` lists them."""

FORMAT_VERSION = 1
RECEIPT = "steps.json"
STEPS = (
    "reference_build",
    "cuda_build",
    "cuda_verify_vs_cpp",
    "cuda_benchmark",
    "sycl_gpu_compile",
    "sycl_verify_vs_cpp",
    "sycl_verify_vs_cuda",
    "sycl_benchmark",
    "cpp_benchmark",
)
BUILDS = {"cpp": "reference_build", "cuda": "cuda_build", "sycl": "sycl_gpu_compile"}
COMPARISONS = {
    "cuda_verify_vs_cpp": ("cpp", "cuda"),
    "sycl_verify_vs_cpp": ("cpp", "sycl"),
    "sycl_verify_vs_cuda": ("cuda", "sycl"),
}
"""Each step's reference and candidate."""
