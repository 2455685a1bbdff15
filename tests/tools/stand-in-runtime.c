/* Stands in for CUDA's driver, ROCr, HIP and Level Zero, as their documentation has them filter devices.
 *
 * STAND_IN_GPUS lists the node's GPUs in the runtime's order, as "ADDRESS=UUID" with spaces between.
 * STAND_IN_FAULT is "ignore" to show every GPU, or "hang", "hang-mute", "crash" or "refuse" to do so as it starts.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 64, NOT_INITIALIZED = 3, NO_DEVICE = 100, UNKNOWN_ERROR = 999, ZE_UNINITIALIZED = 0x78000001 };

static struct gpu {
    unsigned domain, bus, device, function;
    char uuid[48];
} gpus[MOST];
static int count, has_started;

static int has_fault(const char *name)
{
    const char *fault = getenv("STAND_IN_FAULT");
    return fault && !strcmp(fault, name);
}

static int start(void)
{
    if (has_fault("hang-mute") && !close(1) && !close(2))
        pause();
    if (has_fault("hang"))
        pause();
    if (has_fault("crash"))
        abort();
    has_started = 1;
    printf("a runtime's own remark");
    char *list = strdup(getenv("STAND_IN_GPUS"));
    for (char *word = strtok(list, " "); word; word = strtok(NULL, " "), count++) {
        struct gpu *gpu = &gpus[count];
        sscanf(word, "%x:%x:%x.%x=%47s", &gpu->domain, &gpu->bus, &gpu->device, &gpu->function, gpu->uuid);
    }
    free(list);
    return has_fault("refuse") ? UNKNOWN_ERROR : 0;
}

/* Keeps what a list of indexes and UUIDs names, up to its first invalid entry. */
static void filter(const char *variable)
{
    if (!getenv(variable) || has_fault("ignore"))
        return;
    struct gpu kept[MOST];
    int length = 0;
    char *list = strdup(getenv(variable));
    for (char *word = strtok(list, ","); word; word = strtok(NULL, ",")) {
        char *end;
        long index = strtol(word, &end, 10);
        if (*end)
            for (index = count - 1; index >= 0 && strcmp(gpus[index].uuid, word);)
                index--;
        if (index < 0 || index >= count)
            break;
        kept[length++] = gpus[index];
    }
    free(list);
    memcpy(gpus, kept, sizeof kept[0] * (count = length));
}

int cuInit(unsigned flags)
{
    int status = start();
    filter("CUDA_VISIBLE_DEVICES");
    return status ? status : count ? 0 : NO_DEVICE;
}

int cuDeviceGetCount(int *out)
{
    *out = count;
    return has_started ? 0 : NOT_INITIALIZED;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetPCIBusId(char *out, int length, int device)
{
    const struct gpu *gpu = &gpus[device];
    snprintf(out, length, "%04X:%02X:%02X.%X", gpu->domain, gpu->bus, gpu->device, gpu->function);
    return 0;
}

int hsa_init(void)
{
    int status = start();
    filter("ROCR_VISIBLE_DEVICES");
    return status;
}

int hsa_system_get_info(unsigned attribute, uint16_t *out)
{
    *out = 1;
    return has_started ? 0 : 0x100B;
}

/* The agent MOST is the CPU. */
int hsa_iterate_agents(int (*visit)(uint64_t, void *), void *data)
{
    int status = visit(MOST, data);
    for (int agent = 0; agent < count && !status; agent++)
        status = visit(agent, data);
    return status;
}

int hsa_agent_get_info(uint64_t agent, unsigned attribute, void *out)
{
    enum { DEVICE = 17, BDFID = 0xA006, DOMAIN = 0xA00F, UUID = 0xA011, INVALID_ARGUMENT = 0x1001 };
    const struct gpu *gpu = &gpus[agent % MOST];
    switch (attribute) {
    case DEVICE: *(uint32_t *)out = agent != MOST; return 0;
    case BDFID: *(uint32_t *)out = gpu->bus << 8 | gpu->device << 3 | gpu->function; return 0;
    case DOMAIN: *(uint32_t *)out = gpu->domain; return 0;
    case UUID: strcpy(out, gpu->uuid); return 0;
    default: return INVALID_ARGUMENT;
    }
}

int hipGetDeviceCount(int *out)
{
    int status = hsa_init();
    filter(getenv("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES");
    *out = count;
    return status ? status : count ? 0 : NO_DEVICE;
}

int hipDeviceGetPCIBusId(char *out, int length, int device)
{
    return cuDeviceGetPCIBusId(out, length, device);
}

/* Each card has two tiles. Under COMPOSITE a mask names CARD or CARD.TILE, and otherwise it counts tiles. */
int zeInit(unsigned flags)
{
    int status = start(), length = 0;
    const char *mask = getenv("ZE_AFFINITY_MASK"), *hierarchy = getenv("ZE_FLAT_DEVICE_HIERARCHY");
    int tiles = hierarchy && !strcmp(hierarchy, "COMPOSITE") ? 1 : 2;
    struct gpu kept[MOST];
    for (int index = 0; index < count * tiles; index++) {
        int is_named = !mask || !*mask || has_fault("ignore");
        for (const char *word = mask; word && !is_named; word = strchr(word, ','), word += !!word)
            is_named = *word >= '0' && *word <= '9' && atoi(word) == index;
        if (is_named)
            kept[length++] = gpus[index / tiles];
    }
    memcpy(gpus, kept, sizeof kept[0] * (count = length));
    return status ? status : count ? 0 : ZE_UNINITIALIZED;
}

int zeDriverGet(uint32_t *length, void **drivers)
{
    *length = 1;
    if (drivers)
        drivers[0] = gpus;
    return has_started ? 0 : ZE_UNINITIALIZED;
}

int zeDeviceGet(void *driver, uint32_t *length, void **devices)
{
    *length = count;
    for (int index = 0; index < count; index++)
        devices[index] = &gpus[index];
    return 0;
}

struct pci_properties {
    unsigned type;
    void *next;
    uint32_t address[4];
};

int zeDevicePciGetPropertiesExt(const struct gpu *gpu, struct pci_properties *out)
{
    enum { PCI_EXT_PROPERTIES = 0x10008 };
    memcpy(out->address, gpu, sizeof out->address);
    return out->type == PCI_EXT_PROPERTIES ? 0 : UNKNOWN_ERROR;
}
