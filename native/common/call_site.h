// For libraries that are preloaded over a runtime's entry points.
#pragma once
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <string>

inline Dl_info module_of(void *address) {
    Dl_info module{"jit", address, nullptr, nullptr};
    dladdr(address, &module);
    return module;
}

// A marker's name: the module's file name and the offset in it.
inline std::string name_of_address(void *address) {
    Dl_info module = module_of(address);
    const char *slash = strrchr(module.dli_fname, '/');
    char offset[32];
    snprintf(offset, sizeof offset, "+0x%tx", (char *)address - (char *)module.dli_fbase);
    return std::string(slash ? slash + 1 : module.dli_fname) + offset;
}

// Python loads each package's runtime privately, where only the calling module can see it.
inline void *find_beneath(const char *symbol, const Dl_info &caller) {
    void *found = dlsym(RTLD_NEXT, symbol);
    if (void *module = found ? nullptr : dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD))
        found = dlsym(module, symbol);
    return found;
}
