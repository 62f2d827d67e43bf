// Sends the program's launches through the gate.
//
// Nsight Compute's own filters cannot choose many launches in one run, and CUPTI is not available
// beside it. So this library stands between the program and the driver, whose entry points come
// from dlsym and cuGetProcAddress.
#include <string_view>

#include "../common/cuda_graphs.h"
#include "gate.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

using Word = void *;
// The widest entry point, cuLaunchKernel, takes eleven integers or pointers; spare ones do no harm.
#define WORDS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k
#define PASS_ON a, b, c, d, e, f, g, h, i, j, k
using Entry = int (*)(WORDS);
using Lookup = void *(*)(void *, const char *) noexcept;

Lookup system_dlsym() {
    static auto found = reinterpret_cast<Lookup>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
    return found;
}

const char *name_of(Word kernel) {
    const char *name = nullptr;
    // The runtime passes either kind of handle.
    if (call_driver("cuKernelGetName", &name, kernel)) call_driver("cuFuncGetName", &name, kernel);
    return name;
}

enum Kind { PLAIN, EX, GRAPH, INSTANTIATE, LOOKUP, KINDS };
// An entry point has a few variants: per-thread stream or not, cooperative, and API versions.
constexpr int VARIANTS = 8;
Entry originals[KINDS][VARIANTS];

void *wrap(const char *symbol, void *original);

int intercept(Kind kind, Entry original, WORDS) {
    auto call = [&] { return original(PASS_ON); };
    if (kind == LOOKUP) {
        int result = call();
        void **found = static_cast<void **>(b);
        if (result == 0) *found = wrap(static_cast<const char *>(a), *found);
        return result;
    }
    thread_local bool inside;  // the profiler and the gate launch kernels of their own
    if (inside) return call();
    static Gate &gate = *new Gate;
    static GraphNames &graphs = *new GraphNames;
    struct Config {
        unsigned sizes[7];
        Word stream;
    };
    inside = true;
    int result;
    if (kind == INSTANTIATE) {
        result = call();
        if (result == 0) graphs.add(*static_cast<Word *>(a), b);
    } else if (kind == GRAPH) {
        result = gate.pass(graphs.of(a), b, call);
    } else if (kind == EX) {
        result = gate.pass(name_of(b), static_cast<Config *>(a)->stream, call);
    } else {
        result = gate.pass(name_of(a), i, call);
    }
    inside = false;
    return result;
}

template <Kind kind, int variant>
int wrapper(WORDS) {
    return intercept(kind, originals[kind][variant], PASS_ON);
}

template <Kind kind, int... variant>
void *wrapper_for(void *original, std::integer_sequence<int, variant...>) {
    static constexpr Entry wrappers[] = {wrapper<kind, variant>...};
    static std::mutex mutex;
    std::lock_guard lock(mutex);
    for (int index = 0; index < VARIANTS; index++) {
        Entry &slot = originals[kind][index];
        if (original == reinterpret_cast<void *>(wrappers[index])) break;
        if (!slot) slot = reinterpret_cast<Entry>(original);
        if (slot == original) return reinterpret_cast<void *>(wrappers[index]);
    }
    return original;
}

Kind kind_of(std::string_view symbol) {
    if (symbol.size() > 5 && symbol.substr(symbol.size() - 5) == "_ptsz") symbol.remove_suffix(5);
    if (symbol == "cuLaunchKernel" || symbol == "cuLaunchCooperativeKernel") return PLAIN;
    if (symbol == "cuLaunchKernelEx") return EX;
    if (symbol == "cuGraphLaunch") return GRAPH;
    if (symbol.rfind("cuGraphInstantiate", 0) == 0) return INSTANTIATE;
    return symbol == "cuGetProcAddress" || symbol == "cuGetProcAddress_v2" ? LOOKUP : KINDS;
}

void *wrap(const char *symbol, void *original) {
    constexpr auto variants = std::make_integer_sequence<int, VARIANTS>();
    switch (original ? kind_of(symbol) : KINDS) {
    case PLAIN: return wrapper_for<PLAIN>(original, variants);
    case EX: return wrapper_for<EX>(original, variants);
    case GRAPH: return wrapper_for<GRAPH>(original, variants);
    case INSTANTIATE: return wrapper_for<INSTANTIATE>(original, variants);
    case LOOKUP: return wrapper_for<LOOKUP>(original, variants);
    default: return original;
    }
}

}  // namespace

// The plain case must stay a tail call: dlsym resolves RTLD_NEXT from its return address.
EXPORT void *dlsym(void *module, const char *symbol) noexcept {
    if (module != RTLD_NEXT && kind_of(symbol) != KINDS)
        return wrap(symbol, system_dlsym()(module, symbol));
    return system_dlsym()(module, symbol);
}

// For programs that link to the driver.
#define LINKED(symbol)                                                                         \
    EXPORT int symbol(WORDS) {                                                                 \
        static auto entry = reinterpret_cast<Entry>(wrap(#symbol, in_driver(#symbol)));        \
        return entry(PASS_ON);                                                                 \
    }
LINKED(cuLaunchKernel)
LINKED(cuLaunchKernel_ptsz)
LINKED(cuLaunchCooperativeKernel)
LINKED(cuLaunchCooperativeKernel_ptsz)
LINKED(cuLaunchKernelEx)
LINKED(cuLaunchKernelEx_ptsz)
LINKED(cuGraphLaunch)
LINKED(cuGraphLaunch_ptsz)
LINKED(cuGraphInstantiate)
LINKED(cuGraphInstantiate_v2)
LINKED(cuGraphInstantiateWithFlags)
LINKED(cuGraphInstantiateWithParams)
LINKED(cuGraphInstantiateWithParams_ptsz)
