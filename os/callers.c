#include "os/callers.h"

#include <unwind.h>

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
    struct search search = {.call = call, .found = call.frame != 0};
    if (search.found) {
        _Unwind_Backtrace(frame_compare, &search);
    }
    return search.found;
}
