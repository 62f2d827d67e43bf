// Writes the probes' passes as the stamps of one process that stands for the whole run.
#pragma once
#include <x86intrin.h>

#include "../common/ranks.h"
#include "../common/stamps.h"
#include "probes.h"

class Stamps {
public:
    uint64_t written = 0;

    Stamps(const Probes &probes, pid_t program) : shared_(*probes.shared) {
        Output names(".names");
        names.put_name("START"), names.put_name("EXIT");
        for (const Site &site : probes.sites) names.put_name(site.marker);
        names.flush();
        file_.put(marks_header(launched_rank(), program));
        put_own(START);
        for (size_t unused = 2; unused < PAGE / sizeof(Stamp); unused++) file_.put(Stamp{});
    }

    void collect(bool ended) {
        for (uint64_t begun; next_ < (begun = shared_.passes_begun); next_++) {
            if (begun - next_ > PASSES) fail("the program passed markers faster than they could be stored", 0);
            const Pass &pass = shared_.passes[next_ % PASSES];
            if (pass.number == uint32_t(next_ + 1)) {
                uint64_t ns = pass.time.tv_sec * 1000 * MILLISECOND + pass.time.tv_nsec;
                file_.put(Stamp{FIRST_SITE + pass.site, PHASEPOINT_SOURCE, 0, {ns, pass.ticks, 0}});
                written++;
            } else if (!ended && begun - next_ < PASSES / 2) {
                break;  // It is being written. Later than this, its thread has been killed.
            }
        }
        if (ended) put_own(EXIT);
        file_.flush();
    }

private:
    enum : uint32_t { START, EXIT, FIRST_SITE };

    void put_own(uint32_t name) { file_.put(Stamp{name, SOURCE_PROCESS, 0, {now_ns(), __rdtsc(), 0}}); }

    const Shared &shared_;
    Output file_{".marks"};
    uint64_t next_ = 0;
};
