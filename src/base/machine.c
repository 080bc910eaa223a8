#include "base/machine.h"

#include "base/compiler.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void machine_read_line(const char *path, char *line, int size)
{
    FILE *file = fopen(path, "re");

    if ((file == NULL) || (fgets(line, size, file) == NULL)) {
        line[0] = '\0';
    }
    if (file != NULL) {
        fclose(file);
    }
}

long machine_cpu_quota(void)
{
    char line[64], *rest;
    long quota, period;

    machine_read_line("/sys/fs/cgroup/cpu.max", line, sizeof(line));
    quota  = strtol(line, &rest, 10);
    period = strtol(rest, NULL, 10);
    return ((quota > 0) && (period > 0)) ? (quota + period - 1) / period : LONG_MAX;
}

/* Not from sysconf(), which adds up the caches of all dies of an AMD package, nor from hwloc,
 * which takes milliseconds to load. */
size_t machine_cache_bytes(int cpu)
{
    char path[80], kibibytes[32];

    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/cache/index3/size", cpu);
    machine_read_line(path, kibibytes, sizeof(kibibytes));
    return strtoul(kibibytes, NULL, 10) * KIB;
}
