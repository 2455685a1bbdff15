/* test-host SCENARIO.json
 *
 * A stand-in for flux-shell. It exports the part of the shell's C API that the plugin calls, loads
 * plugins, runs their hooks in the shell's order and forks real tasks. Log lines go to stdout as
 * "LOG ...". It exits with 99 if a plugin has misbehaved as a guest.
 *
 * The scenario's keys:
 *   load          in order: {"path", "conf"} loads a plugin, {"setopt": {...}} acts as another one
 *   options, env, rank_info, jobspec_info, info, command      as the shell has them
 *   xml           the path of the cached topology
 *   brokers       by URI, with "" for the shell's own: {"attrs": {...}, "rpc": {topic: reply}},
 *                 where a reply is a string or an error number
 *   release       Flux's minor version, if not 88. A plugin may then leave the job to Flux's binders
 *   fail_call     makes that call of the API fail, counted from 1
 *   cycles        repeats everything, from dlopen to dlclose
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <hwloc.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITH_FLUX_HEADERS
#define FLUX_SHELL_PLUGIN_NAME "test-host"
#include <flux/core.h>
#include <flux/shell.h>
#else
typedef struct flux_handle flux_t;
typedef struct flux_future flux_future_t;
typedef struct flux_command flux_cmd_t;
typedef struct flux_plugin flux_plugin_t;
typedef struct flux_plugin_arg flux_plugin_arg_t;
typedef struct flux_shell flux_shell_t;
typedef struct shell_task flux_shell_task_t;
typedef int (*flux_plugin_f)(flux_plugin_t *, const char *, flux_plugin_arg_t *, void *);
typedef void (*flux_free_f)(void *);
#endif

enum { MOST = 16, MISBEHAVED = 99 };

struct owned { char *name; void *value; flux_free_f destroy; };
struct hook { char *topic; flux_plugin_f call; void *data; };
struct flux_plugin {
    void *library;
    const char *path;
    char *name, *conf;
    struct hook hooks[MOST];
    struct owned aux[MOST];
};
struct flux_shell { json_t *options, *env; struct owned aux[MOST]; };
struct shell_task { int local_id, status; pid_t pid; json_t *env; };

static json_t *scenario;
static char *xml;
static struct flux_shell the_shell;
static struct flux_plugin plugins[MOST];
static struct shell_task *tasks, *current;
static int plugin_count, task_count, cursor, calls, open_handles, in_child;

static void misbehaved(const char *how)
{
    dprintf(STDOUT_FILENO, "LOG the plugin %s\n", how);
    _exit(MISBEHAVED);
}

static json_t *part(const char *key) { return json_object_get(scenario, key); }

/* Counts a call that can fail, and says whether this is the one that must. */
static int fails(void)
{
    if (in_child)
        misbehaved("called the shell from a forked child");
    errno = ENOMEM;
    return ++calls == json_integer_value(part("fail_call"));
}

static int keep(struct owned *list, const char *name, void *value, flux_free_f destroy)
{
    if (fails())
        return -1;
    while (list->name && strcmp(list->name, name))
        list++;
    if (list->name)
        list->destroy(list->value);
    *list = (struct owned){list->name ? list->name : strdup(name), value, destroy};
    return 0;
}

static void release(struct owned *list)
{
    for (; list->name; list++) {
        list->destroy(list->value);
        free(list->name);
    }
}

static int dump(json_t *value, char **out)
{
    if (fails())
        return -1;
    *out = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    return 0;
}

#define WITH_ARGUMENTS(last, statement) \
    va_list ap;                         \
    va_start(ap, last);                 \
    statement;                          \
    va_end(ap)

static int unpack(json_t *value, const char *format, va_list ap)
{
    return fails() ? -1 : json_vunpack_ex(value, NULL, 0, format, ap);
}

static int put(json_t *env, int overwrite, const char *name, const char *format, va_list ap)
{
    if (fails())
        return -1;
    return !overwrite && json_object_get(env, name) ? 0 : json_object_set_new(env, name, json_vsprintf(format, ap));
}

flux_shell_t *flux_plugin_get_shell(flux_plugin_t *p) { return fails() ? NULL : &the_shell; }
const char *flux_plugin_get_path(flux_plugin_t *p) { return p->path; }
const char *flux_plugin_get_conf(flux_plugin_t *p) { return p->conf; }
int flux_plugin_aux_set(flux_plugin_t *p, const char *name, void *value, flux_free_f destroy) { return keep(p->aux, name, value, destroy); }
int flux_shell_aux_set(flux_shell_t *s, const char *name, void *value, flux_free_f destroy) { return keep(s->aux, name, value, destroy); }
int flux_plugin_set_name(flux_plugin_t *p, const char *name) { return fails() || !(p->name = strdup(name)) ? -1 : 0; }

int flux_plugin_add_handler(flux_plugin_t *p, const char *topic, flux_plugin_f call, void *data)
{
    struct hook *hook = p->hooks;
    while (hook->topic)
        hook++;
    return fails() ? -1 : (*hook = (struct hook){strdup(topic), call, data}, 0);
}

void *flux_shell_aux_get(flux_shell_t *s, const char *name)
{
    struct owned *item = s->aux;
    while (item->name && strcmp(item->name, name))
        item++;
    return item->value;
}

int flux_shell_getopt(flux_shell_t *s, const char *name, char **out)
{
    json_t *value = json_object_get(s->options, name);
    return !value ? 0 : dump(value, out) < 0 ? -1 : 1;
}

int flux_shell_getopt_unpack(flux_shell_t *s, const char *name, const char *format, ...)
{
    json_t *value = json_object_get(s->options, name);
    WITH_ARGUMENTS(format, int status = !value ? 0 : unpack(value, format, ap) < 0 ? -1 : 1);
    return status;
}

int flux_shell_setopt(flux_shell_t *s, const char *name, const char *json)
{
    if (fails())
        return -1;
    return json ? json_object_set_new(s->options, name, json_loads(json, JSON_DECODE_ANY, NULL)) : json_object_del(s->options, name);
}

int flux_shell_setopt_pack(flux_shell_t *s, const char *name, const char *format, ...)
{
    WITH_ARGUMENTS(format, json_t *value = fails() ? NULL : json_vpack_ex(NULL, 0, format, ap));
    return json_object_set_new(s->options, name, value);
}

const char *flux_shell_getenv(flux_shell_t *s, const char *name) { return json_string_value(json_object_get(s->env, name)); }

int flux_shell_setenvf(flux_shell_t *s, int overwrite, const char *name, const char *format, ...)
{
    WITH_ARGUMENTS(format, int status = put(s->env, overwrite, name, format, ap));
    for (int i = 0; status == 0 && i < task_count; i++)
        json_object_set(tasks[i].env, name, json_object_get(s->env, name));
    return status;
}

int flux_shell_unsetenv(flux_shell_t *s, const char *name)
{
    if (fails() || json_object_del(s->env, name) < 0)
        return -1;
    for (int i = 0; i < task_count; i++)
        json_object_del(tasks[i].env, name);
    return 0;
}

int flux_shell_get_hwloc_xml(flux_shell_t *s, const char **out) { return fails() ? -1 : (*out = xml, 0); }
int flux_shell_get_info(flux_shell_t *s, char **out) { return dump(part("info"), out); }
int flux_shell_get_jobspec_info(flux_shell_t *s, char **out) { return dump(part("jobspec_info"), out); }

int flux_shell_get_rank_info(flux_shell_t *s, int rank, char **out)
{
    if (!tasks)
        misbehaved("read the rank info before the shell had settled it");
    return dump(part("rank_info"), out);
}

int flux_shell_info_unpack(flux_shell_t *s, const char *format, ...)
{
    WITH_ARGUMENTS(format, int status = unpack(part("info"), format, ap));
    return status;
}

flux_shell_task_t *flux_shell_current_task(flux_shell_t *s) { return fails() ? NULL : current; }
flux_shell_task_t *flux_shell_task_next(flux_shell_t *s) { return cursor < task_count ? &tasks[cursor++] : NULL; }
flux_shell_task_t *flux_shell_task_first(flux_shell_t *s) { return cursor = 0, flux_shell_task_next(s); }
flux_cmd_t *flux_shell_task_cmd(flux_shell_task_t *task) { return fails() ? NULL : (flux_cmd_t *)task->env; }

int flux_shell_task_info_unpack(flux_shell_task_t *task, const char *format, ...)
{
    json_t *info = json_pack("{s:i s:i s:i s:i}", "localid", task->local_id, "rank", task->local_id,
                             "pid", task->pid, "exitcode", task->status);
    WITH_ARGUMENTS(format, int status = unpack(info, format, ap));
    json_decref(info);
    return status;
}

int flux_cmd_setenvf(flux_cmd_t *command, int overwrite, const char *name, const char *format, ...)
{
    WITH_ARGUMENTS(format, int status = put((json_t *)command, overwrite, name, format, ap));
    return status;
}

void flux_cmd_unsetenv(flux_cmd_t *command, const char *name) { json_object_del((json_t *)command, name); }

static void say(const char *level, const char *component, const char *format, va_list ap)
{
    char message[4096];
    vsnprintf(message, sizeof message, format, ap);
    dprintf(STDOUT_FILENO, "LOG %s%s: %s\n", level, component, message);
}

void flux_shell_log(const char *component, int level, const char *file, int line, const char *format, ...)
{
    WITH_ARGUMENTS(format, say(level == 4 ? "WARN: " : "", component, format, ap));
}

void flux_shell_fatal(const char *component, const char *file, int line, int errnum, int code, const char *format, ...)
{
    WITH_ARGUMENTS(format, say("FATAL: ", component, format, ap));
    while (wait(NULL) > 0)
        continue;
    exit(code);
}

static flux_t *broker(const char *uri) { return fails() ? NULL : (flux_t *)json_object_get(part("brokers"), uri); }
static json_t *answer(flux_t *h, const char *kind, const char *name) { return json_object_get(json_object_get((json_t *)h, kind), name); }

flux_t *flux_shell_get_flux(flux_shell_t *s) { return broker(""); }
flux_t *flux_open(const char *uri, int flags) { return open_handles++, broker(uri); }
void flux_close(flux_t *h) { open_handles--; }
int flux_job_id_parse(const char *text, uint64_t *id) { return fails() ? -1 : (*id = strtoull(text, NULL, 10), 0); }
int flux_job_id_encode(uint64_t id, const char *type, char *text, size_t size) { return -1; }
int flux_core_version(int *major, int *minor, int *patch)
{
    json_t *release = json_object_get(scenario, "release");
    return *major = *patch = 0, *minor = release ? json_integer_value(release) : 88;
}

int flux_future_wait_for(flux_future_t *f, double seconds) { return 0; }
const char *flux_get_hostbyrank(flux_t *h, uint32_t rank) { return "node"; }
void flux_future_destroy(flux_future_t *f) { open_handles--; }

const char *flux_attr_get(flux_t *h, const char *name)
{
    return fails() ? NULL : (errno = ENOENT, json_string_value(answer(h, "attrs", name)));
}

flux_future_t *flux_rpc(flux_t *h, const char *topic, const char *payload, uint32_t rank, int flags)
{
    dprintf(STDOUT_FILENO, "RPC %s\n", topic);
    open_handles++;
    return fails() ? NULL : (errno = ENOSYS, (flux_future_t *)answer(h, "rpc", topic));
}

int flux_rpc_get(flux_future_t *f, const char **out)
{
    if (fails())
        return -1;
    errno = json_integer_value((json_t *)f);
    return (*out = json_string_value((json_t *)f)) ? 0 : -1;
}

static void call_hooks(const char *topic)
{
    for (flux_plugin_t *p = plugins; p < plugins + plugin_count; p++)
        for (struct hook *hook = p->hooks; hook->topic; hook++)
            if (!strcmp(hook->topic, topic) && hook->call(p, topic, NULL, hook->data) < 0)
                misbehaved("failed without a message");
}

static void load(json_t *step)
{
    if (json_object_update(the_shell.options, json_object_get(step, "setopt")) == 0)
        return;
    flux_plugin_t *p = &plugins[plugin_count++];
    *p = (flux_plugin_t){.path = json_string_value(json_object_get(step, "path"))};
    p->conf = json_dumps(json_object_get(step, "conf"), JSON_COMPACT);
    /* Binding now shows that the library needs no symbol of any one host. */
    p->library = dlopen(p->path, RTLD_NOW | RTLD_LOCAL | (getenv("LD_PRELOAD") ? 0 : RTLD_DEEPBIND));
    int (*init)(flux_plugin_t *) = p->library ? dlsym(p->library, "flux_plugin_init") : NULL;
    if (!init || init(p) < 0)
        misbehaved("did not load");
}

static void check_builtin_is_stopped(const char *name)
{
    const char *value = json_string_value(json_object_get(the_shell.options, name));
    int is_stopped = plugin_count == 0 || (value && !strcmp(value, "off"));
    for (int i = 0; i < plugin_count; i++)
        is_stopped |= plugins[i].name && !strcmp(plugins[i].name, name);
    if (!is_stopped && json_object_get(scenario, "release"))
        dprintf(STDOUT_FILENO, "LOG Flux's own %s runs\n", name);
    else if (!is_stopped)
        misbehaved("let a built-in binder run");
}

static void run_task(struct shell_task *task)
{
    in_child = 1;
    call_hooks("task.exec");
    const char *name;
    size_t count;
    json_t *value;
    char *words[MOST] = {0};
    json_array_foreach(part("command"), count, value)
        words[count] = (char *)json_string_value(value);
    clearenv();
    json_object_foreach(task->env, name, value)
        setenv(name, json_string_value(value), 1);
    execv(words[0], words);
    _exit(127);
}

static int run_job(void)
{
    size_t i;
    json_t *step;
    int worst = 0;
    the_shell = (flux_shell_t){.options = json_deep_copy(part("options")), .env = json_deep_copy(part("env"))};
    json_array_foreach(part("load"), i, step)
        load(step);
    /* An absurd count must be refused before any task starts, so a few are enough. */
    task_count = json_integer_value(json_object_get(part("rank_info"), "ntasks"));
    task_count = task_count < 0 || task_count > 4096 ? 1 : task_count;
    tasks = calloc(task_count + 1, sizeof *tasks);
    for (int id = 0; id < task_count; id++) {
        tasks[id] = (struct shell_task){.local_id = id, .env = json_deep_copy(the_shell.env)};
        json_object_set_new(tasks[id].env, "FLUX_TASK_LOCAL_ID", json_sprintf("%d", id));
    }
    check_builtin_is_stopped("cpu-affinity");
    check_builtin_is_stopped("gpu-affinity");
    call_hooks("shell.init");
    for (current = tasks; current < tasks + task_count; current++) {
        call_hooks("task.init");
        if ((current->pid = fork()) == 0)
            run_task(current);
        /* One at a time, so that their lines stay whole and in order. */
        waitpid(current->pid, &current->status, 0);
        current->status = WIFEXITED(current->status) ? WEXITSTATUS(current->status) : 128 + WTERMSIG(current->status);
        worst = current->status > worst ? current->status : worst;
        call_hooks("task.fork");
        call_hooks("task.exit");
    }
    call_hooks("shell.exit");

    release(the_shell.aux);
    while (plugin_count > 0) {
        flux_plugin_t *p = &plugins[--plugin_count];
        release(p->aux);
        for (struct hook *hook = p->hooks; hook->topic; hook++)
            free(hook->topic);
        free(p->name);
        free(p->conf);
        dlclose(p->library);
    }
    while (task_count > 0)
        json_decref(tasks[--task_count].env);
    free(tasks);
    tasks = NULL;
    json_decref(the_shell.options);
    json_decref(the_shell.env);
    return worst;
}

static json_t *own_environment(void)
{
    json_t *entries = json_object();
    for (char **entry = environ; *entry; entry++)
        json_object_set(entries, *entry, json_true());
    return entries;
}

/* As Flux's own plugins do it, without the final NUL. */
static int hwloc_loads_xml(void)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    int loads = hwloc_topology_set_xmlbuffer(topology, xml, strlen(xml)) == 0 && hwloc_topology_load(topology) == 0;
    hwloc_topology_destroy(topology);
    return loads;
}

static int thread_count(void)
{
    struct stat folder;
    return stat("/proc/self/task", &folder) < 0 ? -1 : (int)folder.st_nlink - 2;
}

int main(int argc, char **argv)
{
    size_t size = 0;
    scenario = json_load_file(argv[1], 0, NULL);
    FILE *file = fopen(json_string_value(part("xml")), "r");
    if (getdelim(&xml, &size, '\0', file) < 0)
        xml[0] = '\0';
    fclose(file);

    /* An emulator has threads of its own. */
    int threads = thread_count();
    json_t *before = own_environment();
    int status = run_job();
    for (int cycle = 1; cycle < json_integer_value(part("cycles")); cycle++)
        status |= run_job();
    json_t *after = own_environment();
    if (!json_equal(before, after))
        misbehaved("changed the shell's own environment");
    if (threads < 1 || thread_count() != threads)
        misbehaved("started a thread");
    if (open_handles != 0 && !part("fail_call"))
        misbehaved("left a connection or a future open");
    if (json_is_true(part("reload_xml")) && !hwloc_loads_xml())
        misbehaved("kept hwloc from loading the XML again");
    dprintf(STDOUT_FILENO, "CALLS %d\n", calls);
    json_decref(before);
    json_decref(after);
    json_decref(scenario);
    free(xml);
    return status;
}
