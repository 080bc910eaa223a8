/* Allreduce by radix-k exchange. In round i, the ranks that differ only in digit i, base k, swap
 * their vectors, and each reduces them in rank order, so all get the same bits.
 *
 * That takes a core of c * k^n ranks, with c <= k. The rest hand their vector to a rank of the core
 * first, and get the result from it last.
 *
 * About log_k p rounds, and two more if ranks are left over. Each sends (k - 1) * m bytes. */
#include "algo/generators.h"

static int core_size(int size, int radix)
{
    long power = 1;

    if (size <= radix) {
        return size;
    }
    while (power * radix <= size) {
        power *= radix;
    }
    return size - size % (int)power;
}

/* The base of the digit that is worth `weight`: the highest may be short. */
static int digit_base(int core, int weight, int radix)
{
    return ((long)weight * radix <= core) ? radix : (core / weight);
}

void exchange_allreduce(sched_t *sched, const call_t *call, int radix)
{
    int core   = core_size(call->size, radix);
    int extra  = call->rank + core;
    span_t own = layout_single(&call->src);
    span_t sum = layout_single(&call->dst);

    if (call->rank >= core) {
        sched_send(sched, call->rank - core, own);
        if (own.at == sum.at) {
            sched_wait(sched);
        }
        sched_recv(sched, call->rank - core, sum);
        return;
    }
    if (extra < call->size) {
        sched_combine(sched, sum, call->rank, own.at, &extra, 1, 1);
        own = sum;
    }
    for (int weight = 1; weight < core; own = sum) {
        int base  = digit_base(core, weight, radix);
        int digit = call->rank / weight % base;
        int peers[MAX_RADIX];

        for (int i = 1; i < base; i++) {
            peers[i - 1] = call->rank + (rank_plus(digit, i, base) - digit) * weight;
            sched_send(sched, peers[i - 1], own);
        }
        weight *= base;
        sched_combine(sched, sum, call->rank, own.at, peers, base - 1,
                      (weight == core) ? call->divisor : 1);
    }
    if (extra < call->size) {
        sched_send(sched, extra, sum);
    }
}

cost_t exchange_cost(int size, size_t bytes, int radix)
{
    int core    = core_size(size, radix);
    size_t fold = (core < size) ? 2 : 0;
    cost_t cost = {.rounds = fold, .messages = fold, .ordered = (size <= radix)};

    for (int weight = 1; weight < core;) {
        int base = digit_base(core, weight, radix);

        cost.rounds++;
        cost.messages += (size_t)base - 1;
        weight *= base;
    }
    cost.bytes   = cost.messages * bytes;
    cost.touched = cost.bytes;
    return cost;
}
