/* `tutti status`: shows what the ranks of a job are doing, from the boards in their segments.
 *
 * A rank holds the segments of all its neighbours open, so /proc/PID/fd leads to them, for the
 * job's own user only. They change while we read, and a broken rank may have overwritten its own.
 * So a board is copied before it is looked at, and no offset or string in it is trusted. */
#include "commands.h"

#include "base/clock.h"
#include "shm/board.h"
#include "shm/segment.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "Usage: tutti status PID\n\n"
    "Shows, for each rank on this host and each of its teams, the latest call, whom a stalled\n"
    "call waits for and since when, and why a team has failed. PID is a rank, or a launcher\n"
    "above the ranks. The job is not disturbed, and may be hung or stopped.\n\n"
    "Exit status: 0 if ranks were found, 1 if not, 2 for a wrong command line.\n";

enum { MAX_GENERATIONS = 256 };

/* A line of the output. */
typedef struct {
    ino_t segment;
    int pid;
    int rank;
    char team[sizeof(((board_t *)NULL)->name)];
    line_t who;
    line_t what;
} row_t;

typedef struct {
    row_t *rows;
    size_t count;
    bool is_incomplete;
} table_t;

typedef struct {
    char state; /* '\0' if there is no such process */
    int parent;
} process_t;

/* 0 for anything but a pid. */
static int pid_of(const char *text)
{
    char *end;
    long pid = strtol(text, &end, 10);

    return ((*end == '\0') && (pid > 0) && (pid <= INT_MAX)) ? (int)pid : 0;
}

/* The file begins "PID (NAME) STATE PARENT", and a name may have parentheses of its own. */
static process_t process_read(int pid)
{
    char path[32], text[128] = "";
    const char *rest = NULL;

    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY);
    if (fd >= 0) {
        rest = (read(fd, text, sizeof(text) - 4) > 0) ? strrchr(text, ')') : NULL;
        close(fd);
    }
    return (rest == NULL) ? (process_t){0} : (process_t){rest[2], (int)strtol(rest + 3, NULL, 10)};
}

static bool process_is_within(int pid, int ancestor)
{
    for (int n = 0; (n < MAX_GENERATIONS) && (pid != 0) && (pid != ancestor); n++) {
        pid = process_read(pid).parent;
    }
    return pid == ancestor;
}

static DIR *descriptors_open(int pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    return opendir(path);
}

/* Opens the next segment for reading. -1 at the end. */
static int descriptors_next_segment(DIR *descriptors, struct stat *file)
{
    static const char name[] = "/memfd:" SEGMENT_NAME " (deleted)";

    for (struct dirent *entry; (entry = readdir(descriptors)) != NULL;) {
        char target[sizeof(name) + 1] = "";

        if ((readlinkat(dirfd(descriptors), entry->d_name, target, sizeof(name)) < 0) ||
            (strcmp(target, name) != 0)) {
            continue;
        }
        int fd = openat(dirfd(descriptors), entry->d_name, O_RDONLY | O_NONBLOCK);
        if ((fd >= 0) && (fstat(fd, file) == 0)) {
            return fd;
        }
        if (fd >= 0) {
            close(fd);
        }
    }
    return -1;
}

/* A rank in another PID namespace gives a pid that here is a stranger's. */
static bool owner_is_stopped(int pid, ino_t segment)
{
    DIR *descriptors = (toupper(process_read(pid).state) == 'T') ? descriptors_open(pid) : NULL;
    bool holds_it    = false;
    struct stat file;

    if (descriptors == NULL) {
        return false;
    }
    for (int fd; (fd = descriptors_next_segment(descriptors, &file)) >= 0; close(fd)) {
        holds_it |= (file.st_ino == segment);
    }
    closedir(descriptors);
    return holds_it;
}

static const char *printable(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (char *at = text; *at != '\0'; at++) {
        *at = isprint((unsigned char)*at) ? *at : '?';
    }
    return text;
}

static void board_describe(board_t *board, line_t *line)
{
    const record_t *latest = history_latest(&board->history);

    if (board->failed) {
        line_add(line, "failed: %s",
                 printable(board->verdict.cause.chars, sizeof(board->verdict.cause.chars)));
    } else if (board->aborted) {
        line_add(line, "aborted");
    } else if (entry_is_whole(&board->stalled)) {
        const char *awaited = printable(board->awaited.chars, sizeof(board->awaited.chars));

        record_describe(&board->stalled.record, line);
        line_add(line, " has waited %.1f s%s%s", clock_now() - board->stalled_since,
                 (awaited[0] != '\0') ? " for " : "", awaited);
    } else if (board->size == 0) {
        line_add(line, "being created");
    } else if (latest != NULL) {
        line_add(line, "last started ");
        record_describe(latest, line);
    } else {
        line_add(line, "no call yet");
    }
}

static void table_add(table_t *table, const row_t *row)
{
    row_t *rows = table->rows;

    if ((table->count & (table->count - 1)) == 0) {
        rows = realloc(rows, (2 * table->count + 1) * sizeof(*rows));
    }
    if (rows == NULL) {
        table->is_incomplete = true;
        return;
    }
    table->rows                 = rows;
    table->rows[table->count++] = *row;
}

static void table_add_board(table_t *table, row_t row, board_t *board, const char *condition)
{
    snprintf(row.team, sizeof(row.team), "%s", printable(board->name, sizeof(board->name)));
    row.rank = board->rank;
    line_add(&row.who, "team %s, ", row.team);
    if (board->size > 0) {
        line_add(&row.who, "rank %d of %d, ", board->rank, board->size);
    }
    line_add(&row.who, "pid %d%s", row.pid, condition);
    board_describe(board, &row.what);
    table_add(table, &row);
}

static void table_add_segment(table_t *table, int fd, ino_t inode)
{
    const char *condition = "", *remark = "no team";
    size_t before = table->count;
    segment_header_t header;
    board_t board;

    if ((pread(fd, &header, sizeof(header), 0) != sizeof(header)) || (header.magic == 0)) {
        return;
    }
    row_t row = {.segment = inode, .pid = header.pid};
    if (!segment_owner_lives(&(segment_t){.fd = fd})) {
        condition = " (gone)";
    } else if (owner_is_stopped(header.pid, inode)) {
        condition = " (stopped)";
    }

    /* A newer board lies further on, so the chain cannot be a loop. */
    uint32_t offset = header.newest_board;
    while ((header.magic == SEGMENT_MAGIC) && (offset != 0) &&
           (pread(fd, &board, sizeof(board), offset) == sizeof(board)) && (board.older < offset)) {
        if (board.serial != 0) {
            table_add_board(table, row, &board, condition);
        }
        offset = board.older;
    }
    if ((header.magic != SEGMENT_MAGIC) || (offset != 0)) {
        remark = "its segment is damaged, or from another version of Tutti";
    } else if (table->count > before) {
        return;
    }
    line_add(&row.who, "pid %d%s", row.pid, condition);
    line_add(&row.what, "%s", remark);
    table_add(table, &row);
}

/* Returns 0 or an errno value. */
static int table_add_process(table_t *table, int pid)
{
    DIR *descriptors = descriptors_open(pid);
    struct stat file;

    if (descriptors == NULL) {
        return errno;
    }
    for (int fd; (fd = descriptors_next_segment(descriptors, &file)) >= 0; close(fd)) {
        size_t i = 0;

        while ((i < table->count) && (table->rows[i].segment != file.st_ino)) {
            i++;
        }
        if (i == table->count) {
            table_add_segment(table, fd, file.st_ino);
        }
    }
    closedir(descriptors);
    return 0;
}

/* Returns 0, or why some process could not be read. */
static int table_add_family(table_t *table, int ancestor)
{
    int error      = table_add_process(table, ancestor);
    DIR *processes = opendir("/proc");

    if (processes == NULL) {
        return errno;
    }
    for (struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        int pid = pid_of(entry->d_name);

        if ((pid != ancestor) && process_is_within(pid, ancestor) &&
            (table_add_process(table, pid) == EACCES)) {
            error = EACCES;
        }
    }
    closedir(processes);
    return error;
}

static int row_compare(const void *first, const void *second)
{
    const row_t *a = first, *b = second;
    int order = strcmp(a->team, b->team);

    if (order == 0) {
        order = (a->rank > b->rank) - (a->rank < b->rank);
    }
    return (order != 0) ? order : (a->pid > b->pid) - (a->pid < b->pid);
}

int command_status(int argc, char **argv)
{
    int pid       = (argc == 2) ? pid_of(argv[1]) : 0;
    table_t table = {0};

    if ((argc == 2) && ((strcmp(argv[1], "--help") == 0) || (strcmp(argv[1], "-h") == 0))) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (pid == 0) {
        fputs("tutti status: give one process id, as in `tutti status 4242`\n", stderr);
        return EXIT_USAGE;
    }

    int error = table_add_family(&table, pid);
    if (table.count > 0) {
        qsort(table.rows, table.count, sizeof(row_t), row_compare);
    }
    for (size_t i = 0; i < table.count; i++) {
        printf("%s: %s\n", table.rows[i].who.chars, table.rows[i].what.chars);
    }
    free(table.rows);

    if (table.is_incomplete) {
        fputs("tutti status: no memory for all ranks\n", stderr);
    } else if (table.count > 0) {
        return EXIT_SUCCESS;
    } else if (error == 0) {
        fprintf(stderr, "tutti status: neither pid %d nor a process below it has a context\n", pid);
    } else {
        fprintf(stderr, "tutti status: pid %d: %s\n", pid,
                (error == EACCES) ? "only the job's own user may read it"
                                  : strerror((error == ENOENT) ? ESRCH : error));
    }
    return EXIT_FAILURE;
}
