// An NVTX injection library: the range named by PHASEPOINT_NVTX_RANGE is the region of interest.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <codecvt>
#include <cstdlib>
#include <locale>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "../markers/markers.h"

namespace {

// Handles and ids are ours to choose. Those of the wanted range are odd.
constexpr uintptr_t WANTED = 1, OTHER = 2;

std::string text(const char *name) { return name ? name : ""; }

std::string text(const wchar_t *name) {
    return std::wstring_convert<std::codecvt_utf8<wchar_t>>("?").to_bytes(name ? name : L"");
}

template <typename Character>
bool is_wanted(const Character *name) {
    return text(name) == getenv("PHASEPOINT_NVTX_RANGE");
}

bool is_wanted(const nvtxEventAttributes_t *range) {
    switch (range ? range->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII: return is_wanted(range->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE: return is_wanted(range->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED: return uintptr_t(range->message.registered) == WANTED;
    default: return false;
    }
}

bool pass(const char *mark, bool wanted) {
    if (wanted) phasepoint_marker(PHASEPOINT_SOURCE, mark, 0);
    return wanted;
}

// Each thread has a stack for each domain. Not destroyed, since exit handlers may pop ranges too.
std::vector<bool> &stack_of(const void *domain) {
    thread_local auto *stacks = new std::map<const void *, std::vector<bool>>;
    return (*stacks)[domain];
}

template <typename Range>
int push_in(const void *domain, const Range *range) {
    std::vector<bool> &stack = stack_of(domain);
    stack.push_back(pass("mark:begin", is_wanted(range)));
    return stack.size() - 1;
}

int pop_in(const void *domain) {
    std::vector<bool> &stack = stack_of(domain);
    if (stack.empty()) return -1;
    pass("mark:end", stack.back());
    stack.pop_back();
    return stack.size();
}

template <typename Range>
nvtxRangeId_t start_in(const void *, const Range *range) {
    static nvtxRangeId_t last;
    nvtxRangeId_t unique = __atomic_add_fetch(&last, 2, __ATOMIC_RELAXED);
    return unique | pass("mark:begin", is_wanted(range));
}

void end_in(const void *, nvtxRangeId_t id) { pass("mark:end", id & WANTED); }

template <typename Range>
int push(const Range *range) { return push_in(nullptr, range); }
int pop() { return pop_in(nullptr); }
template <typename Range>
nvtxRangeId_t start(const Range *range) { return start_in(nullptr, range); }
void end(nvtxRangeId_t id) { end_in(nullptr, id); }

template <typename Character>
uintptr_t register_string(const void *, const Character *name) {
    return is_wanted(name) ? WANTED : OTHER;
}

// The same name is the same domain.
template <typename Character>
const void *create_domain(const Character *name) {
    static std::mutex mutex;
    static auto *domains = new std::set<std::string>;
    std::lock_guard lock(mutex);
    return &*domains->insert(text(name)).first;
}

class Module {
public:
    Module(const NvtxExportTableCallbacks &callbacks, NvtxCallbackModule module) {
        if (!callbacks.GetModuleFunctionTable(module, &table_, &size_)) size_ = 0;
    }

    template <typename Function>
    void set(unsigned id, Function *ours) {
        if (id < size_ && table_[id]) *table_[id] = reinterpret_cast<NvtxFunctionPointer>(ours);
    }

private:
    NvtxFunctionTable table_ = nullptr;
    unsigned size_ = 0;
};

}  // namespace

// Each module that uses NVTX has a copy of it, and calls this once.
PHASEPOINT_EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    auto *callbacks = static_cast<const NvtxExportTableCallbacks *>(get_table(NVTX_ETID_CALLBACKS));
    if (!callbacks || !getenv("PHASEPOINT_NVTX_RANGE")) return 0;
    Module core(*callbacks, NVTX_CB_MODULE_CORE), domains(*callbacks, NVTX_CB_MODULE_CORE2);
    core.set(NVTX_CBID_CORE_RangePushA, push<char>);
    core.set(NVTX_CBID_CORE_RangePushW, push<wchar_t>);
    core.set(NVTX_CBID_CORE_RangePushEx, push<nvtxEventAttributes_t>);
    core.set(NVTX_CBID_CORE_RangePop, pop);
    core.set(NVTX_CBID_CORE_RangeStartA, start<char>);
    core.set(NVTX_CBID_CORE_RangeStartW, start<wchar_t>);
    core.set(NVTX_CBID_CORE_RangeStartEx, start<nvtxEventAttributes_t>);
    core.set(NVTX_CBID_CORE_RangeEnd, end);
    domains.set(NVTX_CBID_CORE2_DomainCreateA, create_domain<char>);
    domains.set(NVTX_CBID_CORE2_DomainCreateW, create_domain<wchar_t>);
    domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<char>);
    domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<wchar_t>);
    domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push_in<nvtxEventAttributes_t>);
    domains.set(NVTX_CBID_CORE2_DomainRangePop, pop_in);
    domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, start_in<nvtxEventAttributes_t>);
    domains.set(NVTX_CBID_CORE2_DomainRangeEnd, end_in);
    return 1;
}
