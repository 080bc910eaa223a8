/* A first allreduce:  tutti run -n 4 build/bin/example-allreduce */
#include <stdio.h>
#include <tutti/tutti.h>

int main(void)
{
    tutti_comm_h comm;
    if (tutti_comm_join(&comm) != UCC_OK) {
        return 1;
    }
    double mine = tutti_comm_rank(comm) + 1, sum;
    if (tutti_allreduce(comm, &mine, &sum, 1, UCC_DT_FLOAT64, UCC_OP_SUM) != UCC_OK) {
        return 1;
    }
    printf("rank %u of %u: the sum is %g\n", tutti_comm_rank(comm), tutti_comm_size(comm), sum);
    return tutti_comm_leave(comm) != UCC_OK;
}
