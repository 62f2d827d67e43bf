/* Opens the NVTX range "solve" in six ways, among other ranges and marks. */
#include <nvtx3/nvToolsExt.h>
#include <phasepoint.h>

static nvtxEventAttributes_t named(const char *text) {
    nvtxEventAttributes_t range = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
    range.messageType = NVTX_MESSAGE_TYPE_ASCII;
    range.message.ascii = text;
    return range;
}

static void inside(void) {
    nvtxRangePushA("solve part");
    nvtxRangeEnd(nvtxRangeStartA("Solve"));
    nvtxRangePop();
    phasepoint_mark("inside");
}

#define AROUND(open, close) (open, inside(), close, phasepoint_mark("outside"))

int main(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t plain = named("solve"), registered = named(NULL);
    registered.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    registered.message.registered = nvtxDomainRegisterStringA(domain, "solve");
    nvtxRangeId_t id;

    nvtxRangePop(); /* one too many */
    nvtxRangePushA("all");
    AROUND(nvtxRangePushA("solve"), nvtxRangePop());
    AROUND(nvtxRangePushW(L"solve"), nvtxRangePop());
    AROUND(nvtxRangePushEx(&plain), nvtxRangePop());
    AROUND(id = nvtxRangeStartA("solve"), nvtxRangeEnd(id));
    AROUND(id = nvtxDomainRangeStartEx(domain, &plain), nvtxDomainRangeEnd(domain, id));
    /* Domains nest apart, so this pop ends "all". */
    AROUND((nvtxDomainRangePushEx(domain, &registered), nvtxRangePop()), nvtxDomainRangePop(domain));
    return 0;
}
