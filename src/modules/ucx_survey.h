/* The part of the module "ucx" that only `tutti info` calls; see net_ops_t.survey. */
#ifndef TUTTI_MODULES_UCX_SURVEY_H
#define TUTTI_MODULES_UCX_SURVEY_H

#include <stddef.h>

const char *net_survey(const char *devices, char *version, char *transports, size_t size);

#endif
