#include "modules/ucx_survey.h"

#include <ucp/api/ucp.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* UCP tells its transports only in print, as lines of the form
 *     #      resource 1  :  md 1  dev 1  flags -- tcp/lo */
static void list_resources(ucp_context_h context, char *list, size_t size)
{
    char *text    = NULL;
    size_t length = 0;
    FILE *stream  = open_memstream(&text, &length);
    char *rest;

    if (stream == NULL) {
        return;
    }
    ucp_context_print_info(context, stream);
    fclose(stream);
    for (char *line = strtok_r(text, "\n", &rest); line != NULL;
         line       = strtok_r(NULL, "\n", &rest)) {
        if (strstr(line, " resource ") != NULL) {
            size_t used = strlen(list);

            snprintf(list + used, size - used, "%s%s", (used > 0) ? " " : "",
                     strrchr(line, ' ') + 1);
        }
    }
    free(text);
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
