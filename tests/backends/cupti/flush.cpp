// Reads counters many times from a stand-in for CUPTI of the given API version, and prints the
// executions seen and the heap's growth. Like 12.9.79, version 28 allocates each record's name.
#include <malloc.h>

#include <cstdio>
#include <cstring>

#include "cupti/sass.h"

static uint32_t version;
constexpr size_t RECORDS = 100;

void check(CUptiResult result, const char *) {
    if (result != CUPTI_SUCCESS) abort();
}

CUptiResult cuptiGetVersion(uint32_t *found) {
    *found = version;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params *size) {
    size->numOfPatchedInstructionRecords = RECORDS;
    size->numOfInstances = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params *flush) {
    for (size_t index = 0; index < RECORDS; index++) {
        flush->pMetricsData[index].functionName = version == 28 ? strdup("kernel") : "kernel";
        flush->pMetricsData[index].pInstanceValues->value = index % 2;
    }
    return CUPTI_SUCCESS;
}

int main(int, char **words) {
    version = atoi(words[1]);
    SassCounters counters("metric");
    uint64_t seen = 0;
    long before = mallinfo().uordblks;
    for (int flush = 0; flush < 1000; flush++)
        counters.read(nullptr, [&](const CUpti_SassMetrics_Data &record, uint64_t executions) {
            if (!strcmp(record.functionName, "kernel")) seen += executions;
        });
    printf("%lu %ld\n", seen, long(mallinfo().uordblks) - before);
}
