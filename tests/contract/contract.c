#include "contract/contract.h"

int contract_open(void **state)
{
    *state = executor_open();
    return *state ? 0 : -1;
}

int contract_empty(void **state)
{
    executor_flush(*state);
    return 0;
}

int contract_close(void **state)
{
    executor_close(*state);
    return 0;
}

enum shared_status contract_run(struct executor *executor, struct shared_op *op,
                                enum shared_kind kind)
{
    op->kind = kind;
    executor_run(executor, op);
    assert_int_not_equal(op->status, SHARED_FAILED);
    return op->status;
}

int main(void)
{
    int failed = contract_test_entries();
    failed += contract_test_feed();
    return failed + contract_test_log() > 0;
}
