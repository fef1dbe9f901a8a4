#include "os/callers.h"

void callers_walk(_Unwind_Trace_Fn visit, void *argument) {
    _Unwind_Reason_Code (*const walk)(_Unwind_Trace_Fn, void *) = _Unwind_Backtrace;
    if (walk) {
        walk(visit, argument);
    }
}

struct search {
    struct call_site call;
    bool found;
};

/* The first frame above the call's own is the one that it would return to. */
static _Unwind_Reason_Code frame_compare(struct _Unwind_Context *context, void *argument) {
    struct search *search = argument;
    if (_Unwind_GetCFA(context) <= search->call.frame) {
        return _URC_NO_REASON;
    }
    search->found = _Unwind_GetIP(context) == search->call.return_address;
    return _URC_END_OF_STACK;
}

bool callers_include(struct call_site call) {
    struct search search = {.call = call,
                            .found = (uintptr_t)__builtin_frame_address(0) < call.frame};
    if (search.found) {
        callers_walk(frame_compare, &search);
    }
    return search.found;
}
