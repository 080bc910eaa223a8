#include "api/config.h"

#include "base/text.h"
#include "core/lib.h"

#include <tutti/ucc_ext.h>

#include <stdlib.h>
#include <strings.h>

ucc_status_t ucc_lib_config_read(const char *env_prefix, const char *filename,
                                 ucc_lib_config_h *config)
{
    if (config == NULL) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: config is NULL", __func__);
    }
    ucc_lib_config_h made = malloc(sizeof(*made));

    if (made == NULL) {
        return log_fail(UCC_ERR_NO_MEMORY, "%s: out of memory", __func__);
    }
    ucc_status_t status = options_read(&made->options, env_prefix, filename);

    if (status != UCC_OK) {
        free(made);
        return status;
    }
    *config = made;
    return UCC_OK;
}

ucc_status_t ucc_lib_config_modify(ucc_lib_config_h config, const char *name, const char *value)
{
    if ((config == NULL) || (name == NULL) || (value == NULL)) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: config, name or value is NULL", __func__);
    }
    return options_modify(&config->options, name, value);
}

void ucc_lib_config_print(ucc_lib_config_h config, FILE *stream, const char *title,
                          ucc_config_print_flags_t print_flags)
{
    if ((config == NULL) || (stream == NULL)) {
        log_error("%s: config or stream is NULL", __func__);
        return;
    }
    options_print(&config->options, stream, title, print_flags);
}

void ucc_lib_config_release(ucc_lib_config_h config)
{
    free(config);
}

ucc_status_t ucc_context_config_read(ucc_lib_h lib, const char *filename,
                                     ucc_context_config_h *config)
{
    if ((lib == NULL) || (config == NULL)) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: lib or config is NULL", __func__);
    }
    ucc_context_config_h made = malloc(sizeof(*made));

    if (made == NULL) {
        return log_fail(UCC_ERR_NO_MEMORY, "%s: out of memory", __func__);
    }
    *made               = (struct ucc_context_config){.options = lib->options};
    ucc_status_t status = (filename != NULL) ? options_read_file(&made->options, filename) : UCC_OK;

    if (status != UCC_OK) {
        free(made);
        return status;
    }
    *config = made;
    return UCC_OK;
}

/* Tutti has no components, but answers to the names of those whose work it does. */
static ucc_status_t config_check_components(const char *components)
{
    static const char *const known[] = {"all",    "cl/basic", "cl/hier", "tl/self",
                                        "tl/shm", "tl/ucp",   NULL};
    char copy[OPTION_TEXT_MAX];
    char *list       = text_copy_trimmed(copy, sizeof(copy), components) ? copy : NULL;
    const char *name = NULL;

    while (text_next_item(&list, &name)) {
        if (text_find(known, name) >= 0) {
            continue;
        }
        if ((text_after(name, "cl/") != NULL) || (text_after(name, "tl/") != NULL)) {
            return log_fail(UCC_ERR_NOT_FOUND, "failed to modify: there is no component %s", name);
        }
        name = NULL;
        break;
    }
    if (name == NULL) {
        return log_fail(UCC_ERR_INVALID_PARAM,
                        "invalid component name '%.300s': expected all, or a comma list of cl/NAME "
                        "and tl/NAME",
                        components);
    }
    return UCC_OK;
}

/* TUNE is the one setting that each component has to itself. */
static ucc_status_t config_tune(options_t *options, const char *components, const char *rules)
{
    static const char *const owners[] = {"all", "cl/basic", "tl/shm", "tl/ucp", NULL};
    static const char *const names[]  = {"CL_BASIC_TUNE", "CL_BASIC_TUNE", "TL_SHM_TUNE",
                                         "TL_UCP_TUNE"};
    char copy[OPTION_TEXT_MAX];
    char *list          = text_copy_trimmed(copy, sizeof(copy), components) ? copy : NULL;
    ucc_status_t status = UCC_OK;
    const char *component;

    while ((status == UCC_OK) && text_next_item(&list, &component)) {
        int owner = text_find(owners, component);

        status = (owner >= 0) ? options_modify(options, names[owner], rules) : UCC_OK;
    }
    return status;
}

ucc_status_t ucc_context_config_modify(ucc_context_config_h config, const char *component,
                                       const char *name, const char *value)
{
    if ((config == NULL) || (name == NULL) || (value == NULL)) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: config, name or value is NULL", __func__);
    }
    ucc_status_t status = (component != NULL) ? config_check_components(component) : UCC_OK;

    if (status != UCC_OK) {
        return status;
    }
    if ((component != NULL) && (strcasecmp(name, "TUNE") == 0)) {
        return config_tune(&config->options, component, value);
    }
    return options_modify(&config->options, name, value);
}

ucc_status_t tutti_context_config_set_ucp(ucc_context_config_h config,
                                          struct ucp_context *ucp_context, uint64_t features)
{
    enum { FEATURE_TAG = 1 };

    if (config == NULL) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: config is NULL", __func__);
    }
    if ((ucp_context != NULL) && !(features & FEATURE_TAG)) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: features lack UCP_FEATURE_TAG", __func__);
    }
    config->ucp_context  = ucp_context;
    config->ucp_features = features;
    return UCC_OK;
}

void ucc_context_config_print(ucc_context_config_h config, FILE *stream, const char *title,
                              ucc_config_print_flags_t print_flags)
{
    if ((config == NULL) || (stream == NULL)) {
        log_error("%s: config or stream is NULL", __func__);
        return;
    }
    options_print(&config->options, stream, title, print_flags);
}

void ucc_context_config_release(ucc_context_config_h config)
{
    free(config);
}
