/* A module that, like libucs, takes over signals as it is loaded. */
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

/* In place of a table of functions: whether the takeover worked. */
bool tutti_module_rude;

static void rude_handler(int number)
{
    (void)number;
}

__attribute__((constructor)) static void rude_take_over(void)
{
    static char stack[1 << 16];

    tutti_module_rude =
        (signal(SIGHUP, rude_handler) != SIG_ERR) && (signal(SIGUSR1, rude_handler) != SIG_ERR) &&
        (sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL) == 0);
}
