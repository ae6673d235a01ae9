/* A planted CUDA driver with two GPUs. It computes nothing, and tests how they are shared out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int opened;

int cuInit(unsigned flags) { return 0; }

int cuDeviceGetCount(int *count) {
    const char *listed = getenv("CUDA_VISIBLE_DEVICES");
    *count = !listed || strchr(listed, ',') ? 2 : *listed != 0;
    return 0;
}

int cuDeviceGet(int *device, int index) { return *device = index, 0; }

int cuDeviceGetName(char *name, int size, int device) {
    return snprintf(name, size, "Planted GPU %d", device), 0;
}

/* A batch system numbers each job's GPUs from 0. PLANTED_JOB stands for the job. */
int cuDeviceGetUuid_v2(char *uuid, int device) {
    const char *listed = getenv("CUDA_VISIBLE_DEVICES"), *job = getenv("PLANTED_JOB");
    const char *own = !listed ? NULL : device ? strchr(listed, ',') + 1 : listed;
    return snprintf(uuid, 16, "%s:%d", job ? job : "", own ? atoi(own) : device), 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { return opened = 1, 0; }

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    return *active = opened, 0;
}
