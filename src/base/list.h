/* Circular, doubly linked lists whose links live inside their items. */
#ifndef TUTTI_BASE_LIST_H
#define TUTTI_BASE_LIST_H

#include "base/compiler.h"

#include <stdbool.h>

typedef struct list {
    struct list *next;
    struct list *prev;
} list_t;

static inline void list_init(list_t *list)
{
    list->next = list;
    list->prev = list;
}

static inline bool list_is_empty(const list_t *list)
{
    return list->next == list;
}

static inline void list_append(list_t *list, list_t *link)
{
    link->next       = list;
    link->prev       = list->prev;
    list->prev->next = link;
    list->prev       = link;
}

/* Leaves `link` an empty list, so removing it again does nothing. */
static inline void list_remove(list_t *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    list_init(link);
}

static inline void list_move(list_t *list, list_t *link)
{
    list_remove(link);
    list_append(list, link);
}

#define list_first(list, type, member) container_of((list)->next, type, member)

/* Declares `item` and walks the list. The body may remove `item`, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration */
#define list_for_each(type, item, list, member)                                                    \
    for (type *item = list_first(list, type, member), *item##_next;                                \
         ((char *)item + offsetof(type, member) != (const char *)(list)) &&                        \
         (item##_next = list_first(&item->member, type, member), true);                            \
         item = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
