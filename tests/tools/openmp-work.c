/* openmp-work SECONDS [MEBIBYTES [narrow]]
 *
 * Fills that much memory, prints "ready", and keeps all of OpenMP's threads busy. With "narrow" it
 * then confines itself to the first CPU of its mask, as some libraries do when they are loaded.
 */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *memory;

int main(int argc, char **argv)
{
    size_t size = argc > 2 ? (size_t)atoi(argv[2]) << 20 : 0;
    memset(memory = malloc(size + 1), 1, size);
    cpu_set_t mask;
    if (argc > 3 && sched_getaffinity(0, sizeof mask, &mask) == 0) {
        int first = 0;
        while (!CPU_ISSET(first, &mask))
            first++;
        CPU_ZERO(&mask);
        CPU_SET(first, &mask);
        sched_setaffinity(0, sizeof mask, &mask);
    }
    double end = omp_get_wtime() + atof(argv[1]);
#pragma omp parallel
    {
#pragma omp barrier
#pragma omp single nowait
        {
            puts("ready");
            fflush(stdout);
        }
        while (omp_get_wtime() < end) {
        }
    }
}
