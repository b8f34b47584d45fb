/* An OpenCL driver with one device that computes nothing. Each macro breaks it in one more way. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *table[256];
/* Every handle starts with the table of entry points, so one object can be all of them. */
static struct { void **table; } thing = {table};

void go_wrong(void) {
#ifdef HANGS
    sigset_t all;
    sigfillset(&all);
    sigprocmask(HANGS, &all, NULL);
    for (;;) sleep(1);
#else
    *(volatile int *)8 = 0;
#endif
}

static int answer(const void *from, size_t length, size_t room, void *to, size_t *told) {
    if (to) memcpy(to, from, length < room ? length : room);
    if (told) *told = length;
    return 0;
}
#define TEXT(text) answer(text, strlen(text) + 1, room, to, told)
#define NUMBER(type, value) answer(&(type){value}, sizeof(type), room, to, told)

#ifdef HIDES_INFO
static
#endif
int clGetPlatformInfo(void *platform, unsigned what, size_t room, void *to, size_t *told) {
    return TEXT(what == 0x904 ? "cl_khr_icd" : "Mock");
}
static int platform_info(void *, unsigned, size_t, void *, size_t *) __attribute__((alias("clGetPlatformInfo")));

static int one(unsigned room, void **to, unsigned *count) {
    if (to) *to = &thing;
    if (count) *count = 1;
    return 0;
}

static int devices(void *platform, unsigned long type, unsigned room, void **to, unsigned *count) {
#ifdef ONLY_IF
    if (count) *count = 0;
    if (!(ONLY_IF)) return -1;
#endif
    return one(room, to, count);
}

#ifndef COMPILER
#define COMPILER 1
#endif
#ifndef AVAILABLE
#define AVAILABLE 1
#endif
#ifndef EXTENSIONS
#define EXTENSIONS "cl_khr_fp64"
#endif
static int device_info(void *device, unsigned what, size_t room, void *to, size_t *told) {
    switch (what) {
    case 0x1000: return NUMBER(unsigned long, 4);
    case 0x1001: return NUMBER(unsigned, 0x1234);
    case 0x1004: return NUMBER(size_t, 64);
    case 0x1027: return NUMBER(unsigned, AVAILABLE);
    case 0x1028: return NUMBER(unsigned, COMPILER);
    case 0x1030: return TEXT(EXTENSIONS);
    default: return TEXT("Mock GPU");
    }
}

static int succeed(void) { return 0; }
static void *made(int *status) {
    if (status) *status = 0;
    return &thing;
}
static void *make_3(long a, long b, int *status) { return made(status); }
static void *make_4(long a, long b, long c, int *status) { return made(status); }
static void *make_5(long a, long b, long c, long d, int *status) { return made(status); }
static void *make_6(long a, long b, long c, long d, long e, int *status) { return made(status); }

static int build(void) {
#if defined(WHILE_BUILDING)
    go_wrong();
#elif defined(BUILD_LOG)
    return -11;
#endif
    return 0;
}

static int build_info(void *program, void *device, unsigned what, size_t room, void *to, size_t *told) {
#ifdef BUILD_LOG
    return TEXT(BUILD_LOG);
#else
    return TEXT("");
#endif
}

static int enqueue(long a, long b, long c, long d, long e, long f, long g, long h, void **event) {
#ifdef RUN_STATUS
    return RUN_STATUS;
#endif
    if (event) *event = &thing;
    return 0;
}

__attribute__((constructor)) static void start(void) {
#ifdef WHILE_LOADING
    go_wrong();
#endif
    for (int place = 0; place < 256; place++) table[place] = succeed;
    table[1] = platform_info, table[2] = devices, table[3] = device_info, table[4] = make_6;
    table[9] = make_4, table[14] = make_5, table[26] = make_5, table[30] = build;
    table[33] = build_info, table[34] = make_3, table[48] = enqueue, table[59] = enqueue;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : one;
}
