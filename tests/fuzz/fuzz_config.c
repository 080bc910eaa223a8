/* libFuzzer target for the reader of ucc.conf. */
#include "fuzz.h"

/* Whatever was stored parses again when a team is created. */
static void check_rules(const options_t *options)
{
    rule_list_t list;

    for (size_t position = 0; options_next_rules(options, &position, &list);) {
        require((list.scope < TUNE_SCOPES) && rules_check(list.text, &(line_t){0}));
    }
}

static void check_printing(const options_t *options)
{
    char *printed = NULL;
    size_t length = 0;
    FILE *stream  = open_memstream(&printed, &length);

    require(stream != NULL);
    options_print(options, stream, NULL, UCC_CONFIG_PRINT_CONFIG);
    fclose(stream);
    require(strlen(printed) == length);
    free(printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t length)
{
    static options_t options;
    char *text          = fuzz_text(input, length);
    ucc_status_t status = fuzz_read_file(&options, input, length);

    require((status == UCC_ERR_INVALID_PARAM) || ((status == UCC_OK) && (strlen(text) == length)));
    check_rules(&options);
    check_printing(&options);
    free(text);
    return 0;
}
