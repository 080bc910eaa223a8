#include "base/settings_file.h"

#include "base/log.h"

#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    FILE *stream;
    const char *path;
    int line;
    setting_handler_t handler;
    void *state;
    ucc_status_t status;
} reader_t;

/* The next byte, with CRLF and a lone CR read as LF. */
static int reader_next_byte(reader_t *reader)
{
    int byte = getc(reader->stream);

    if (byte != '\r') {
        return byte;
    }
    byte = getc(reader->stream);
    if (byte != '\n') {
        ungetc(byte, reader->stream);
    }
    return '\n';
}

/* inih's fgets. Left to itself, inih would split a long line in two, and take an indented one to
 * continue the line before. */
static char *reader_next_line(char *line, int size, void *context)
{
    reader_t *reader = context;
    int length       = 0;
    int longest      = size - 2; /* leaves room for the line's end and a NUL */
    int byte;

    if ((reader->status != UCC_OK) || feof(reader->stream) || ferror(reader->stream)) {
        return NULL;
    }
    reader->line++;
    while (((byte = reader_next_byte(reader)) != EOF) && (byte != '\n')) {
        bool blank   = (byte == ' ') || (byte == '\t');
        bool comment = (length > 0) && ((line[0] == '#') || (line[0] == ';'));

        if (byte == '\0') {
            reader->status =
                log_fail(UCC_ERR_INVALID_PARAM, "%s:%d: not plain text; save it as UTF-8",
                         reader->path, reader->line);
            return NULL;
        }
        if (comment || (blank && ((length == 0) || (length == longest)))) {
            continue;
        }
        if (length == longest) {
            reader->status =
                log_fail(UCC_ERR_INVALID_PARAM, "%s:%d: the line is over %d bytes long",
                         reader->path, reader->line, longest);
            return NULL;
        }
        line[length++] = (char)byte;
        if ((length == 3) && (memcmp(line, "\xef\xbb\xbf", 3) == 0)) {
            length = 0; /* a byte order mark */
        }
    }
    line[length]     = '\n';
    line[length + 1] = '\0';
    return line;
}

static int reader_take_setting(void *context, const char *section, const char *name,
                               const char *value)
{
    reader_t *reader = context;
    char where[PATH_MAX + 16];

    snprintf(where, sizeof(where), "%s:%d: ", reader->path, reader->line);
    reader->status = reader->handler(reader->state, &(setting_t){where, section, name, value});
    return 1;
}

ucc_status_t settings_file_read(const char *path, setting_handler_t handler, void *state)
{
    reader_t reader = {fopen(path, "re"), path, 0, handler, state, UCC_OK};

    if (reader.stream == NULL) {
        return log_fail((errno == ENOENT) ? UCC_ERR_NOT_FOUND : UCC_ERR_INVALID_PARAM, "%s: %s",
                        path, strerror(errno));
    }
    int bad_line = ini_parse_stream(reader_next_line, &reader, reader_take_setting, &reader);

    if (ferror(reader.stream)) {
        reader.status = log_fail(UCC_ERR_INVALID_PARAM, "%s: %s", path, strerror(errno));
    } else if ((reader.status == UCC_OK) && (bad_line != 0)) {
        reader.status =
            log_fail(UCC_ERR_INVALID_PARAM, "%s:%d: expected NAME=value", path, bad_line);
    }
    fclose(reader.stream);
    return reader.status;
}
