/* A user's program on 4 ranks, in the common part of C99 and C++. */
#include <tutti/tutti.h>

#if defined(TUTTI_VERSION) || defined(NDEBUG) || defined(__OPTIMIZE__)
#error "Tutti's compiler flags have reached its user"
#endif

int main(void)
{
    tutti_comm_h comm;
    uint32_t mine, sum = 0;

    if (tutti_comm_join(&comm) != UCC_OK) {
        return 1;
    }
    mine = tutti_comm_rank(comm) + 1;
    if ((tutti_allreduce(comm, &mine, &sum, 1, UCC_DT_UINT32, UCC_OP_SUM) != UCC_OK) ||
        (sum != 1 + 2 + 3 + 4)) {
        return 1;
    }
    return tutti_comm_leave(comm) != UCC_OK;
}
