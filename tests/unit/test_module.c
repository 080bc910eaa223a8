/* The base layer is built as a library of its own, MODULE_HOST, with tutti/rude.so beside it. */
#include "sandbox.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>

typedef const void *(*module_open_t)(const char *name, char *why, size_t why_size);

static module_open_t module_open;
static volatile sig_atomic_t handled;

static void handle(int number)
{
    handled = number;
}

/* Loads the library by a relative path that is a link in another directory, and then leaves. */
static int load_host(void **state)
{
    assert_int_equal(sandbox_enter(state), 0);
    assert_int_equal(symlink(MODULE_HOST, "link.so"), 0);
    void *host = dlopen("./link.so", RTLD_NOW);

    assert_non_null(host);
    module_open = (module_open_t)dlsym(host, "module_open");
    return chdir("/");
}

UNIT_TEST(a_module_opens_and_the_process_keeps_its_signals)
{
    char why[256] = "";
    stack_t before;
    stack_t after;

    signal(SIGHUP, SIG_DFL);
    signal(SIGUSR1, handle);
    sigaltstack(NULL, &before);
    const bool *took_over = module_open("rude", why, sizeof(why));

    assert_string_equal(why, "");
    assert_true(*took_over);
    raise(SIGUSR1);
    assert_int_equal(handled, SIGUSR1);
    assert_true(signal(SIGHUP, SIG_DFL) == SIG_DFL);
    sigaltstack(NULL, &after);
    assert_ptr_equal(after.ss_sp, before.ss_sp);
    assert_int_equal(after.ss_flags, before.ss_flags);
    assert_ptr_equal(module_open("rude", why, sizeof(why)), took_over);
}

UNIT_TEST(a_missing_module_is_explained)
{
    char why[4096];

    assert_null(module_open("absent", why, sizeof(why)));
    assert_contains(why, "/tutti/absent.so");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_module_opens_and_the_process_keeps_its_signals),
        cmocka_unit_test(a_missing_module_is_explained),
    };

    return cmocka_run_group_tests(tests, load_host, sandbox_leave);
}
