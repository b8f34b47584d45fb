/* Stands for a libLLVM that dies, as real ones do, if another has registered its options first. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void register_options(void) {
    if (getenv("MOCK_OPTIONS")) {
        fputs("CommandLine Error: Option 'help-list' registered more than once!\n", stderr);
        abort();
    }
    setenv("MOCK_OPTIONS", "1", 1);
}
