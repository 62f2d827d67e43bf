// Calls the CUDA driver by name, for code that is built without CUDA's headers.
#pragma once
#include <dlfcn.h>

// A kernel, stream, graph or any other of the driver's opaque pointers.
using CudaHandle = void *;

inline void *in_driver(const char *symbol) {
    static void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    return driver ? dlsym(driver, symbol) : nullptr;
}

// Returns 0 on success. The arguments must have exactly the widths that the function takes.
template <typename... Arguments>
int call_driver(const char *symbol, Arguments... arguments) {
    auto function = reinterpret_cast<int (*)(Arguments...)>(in_driver(symbol));
    return function ? function(arguments...) : -1;
}
