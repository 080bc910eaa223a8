/* cmocka, with the headers that it expects before it. */
#ifndef TUTTI_TESTS_UNIT_H
#define TUTTI_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Begins a test that has no use for cmocka's state. */
#define UNIT_TEST(name) static void name(__attribute__((unused)) void **state)

#endif
