#include "modules/ucx_survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* UCP tells its transports only in print. NULL if memory ran out; else the caller frees it. */
static char *describe(ucp_context_h context)
{
    char *text    = NULL;
    size_t length = 0;
    FILE *stream  = open_memstream(&text, &length);

    if (stream != NULL) {
        ucp_context_print_info(context, stream);
        fclose(stream);
    }
    return text;
}

/* Advances `*text` past the next line of this form, and returns its last word, or NULL.
 *     #      resource 1  :  md 1  dev 1  flags -- tcp/lo */
static const char *next_resource(char **text)
{
    for (char *line; (line = strsep(text, "\n")) != NULL;) {
        if (strstr(line, " resource ") != NULL) {
            return strrchr(line, ' ') + 1;
        }
    }
    return NULL;
}

static void list_resources(ucp_context_h context, char *list, size_t size)
{
    char *text = describe(context), *rest = text;

    for (const char *name; (name = next_resource(&rest)) != NULL;) {
        size_t used = strlen(list);

        snprintf(list + used, size - used, "%s%s", (used > 0) ? " " : "", name);
    }
    free(text);
}

static bool stays_on_host(const char *resource)
{
    return (strncmp(resource, "self/", 5) == 0) || (strstr(resource, "/cuda") != NULL);
}

bool ucx_has_only_tcp(ucp_context_h context)
{
    char *text = describe(context), *rest = text;
    bool has_tcp = false, has_other = false;

    for (const char *name; (name = next_resource(&rest)) != NULL;) {
        if (strncmp(name, "tcp/", 4) == 0) {
            has_tcp = true;
        } else if (!stays_on_host(name)) {
            has_other = true;
        }
    }
    free(text);
    return has_tcp && !has_other;
}

const char *net_survey(const char *devices, char *version, char *transports, size_t size)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_context_h context;
    ucp_config_t *config;

    snprintf(version, size, "%s", ucp_get_version_string());
    transports[0] = '\0';

    ucs_status_t status = ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK) {
        return ucs_status_string(status);
    }
    if (strcmp(devices, "all") != 0) {
        status = ucp_config_modify(config, "NET_DEVICES", devices);
    }
    if (status == UCS_OK) {
        status = ucp_init(&params, config, &context);
    }
    ucp_config_release(config);
    if (status != UCS_OK) {
        return ucs_status_string(status);
    }
    list_resources(context, transports, size);
    ucp_cleanup(context);
    return NULL;
}
