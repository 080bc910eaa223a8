/* A context's two abstract Unix sockets, named after its random id. Segments come in through the
 * door, from the same user only. The bell wakes the context from sleep. */
#ifndef TUTTI_SHM_DOOR_H
#define TUTTI_SHM_DOOR_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int listener;
    int visitor; /* a connection that has not said hello yet, or -1 */
    int bell;
} door_t;

typedef struct {
    uint64_t id;      /* the sender's context */
    uint64_t mailbox; /* where in its segment it writes to the receiver */
} hello_t;

/* Those that return int return 0 or an errno value, EAGAIN meaning "try later". None blocks. */
int door_open(door_t *door, uint64_t id);
void door_close(door_t *door);

/* Turns visitors away for good, those that wait included. The bell goes on working. */
void door_shut(door_t *door);

/* Hands `fd` to context `to`, which need not be looking. ECONNREFUSED: its door is shut,
 * or it is gone. */
int door_send(uint64_t to, const hello_t *hello, int fd);
int door_receive(door_t *door, hello_t *hello, int *fd);

/* Only finds out whether door_send() would be refused. */
int door_knock(uint64_t to);

/* Returns whether that context exists. */
bool door_ring(const door_t *door, uint64_t to);
void door_silence(const door_t *door);

#endif
