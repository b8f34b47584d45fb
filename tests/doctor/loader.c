/* Says that it is the Khronos loader, and holds the names of the variables in READS. */
#include <string.h>

const char *reads = READS;

static int info(unsigned what, size_t room, char *to, size_t *told) {
    strcpy(to, what == 3 ? "Khronos OpenCL ICD Loader" : "3.0.6");
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) { return info; }
