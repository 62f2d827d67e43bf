/* --model: runs one design over the whole program, and writes its figures for each slice. */
#include "observer.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcprint.h"
#include "pub_tool_options.h"

static u64 design[DESIGN_NUMBERS];
static Model model;

static Bool read_option(const HChar *argument) {
    const HChar *text;
    return VG_STR_CLO(argument, "--model", text) &&
           read_numbers(text, design, DESIGN_NUMBERS) == DESIGN_NUMBERS;
}

static void begin_process(void) {
    if (!model.counters) build_model(&model, design, zeroed);
    VG_(memset)(model.figures, 0, sizeof model.figures);
}

static void see(u64 event) {
    if (run_core(&model, event)) run_outer(&model.outer, event, model.figures);
}

static void end_slice(u64 slice, u64 instructions, u64 next) {
    model.figures[EXECUTED] = instructions;
    write_row(slice, model.figures, FIGURES);
    VG_(memset)(model.figures, 0, sizeof model.figures);
}

const Observer model_observer = {read_option, begin_process, see, end_slice};
