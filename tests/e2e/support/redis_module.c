/* A Redis module with one write, LATE.WRITE word key, which replies with its number of words. */

typedef int command(void *context, void **words, int count);

int RedisModule_OnLoad(void *context, void **words, int count);

static int (*reply_with_integer)(void *context, long long integer);

static int late_write(void *context, void **words, int count)
{
    (void)words;
    return reply_with_integer(context, count);
}

int RedisModule_OnLoad(void *context, void **words, int count)
{
    (void)words, (void)count;
    /* A context begins with the function that finds the others. */
    int (*find)(const char *name, void *function) = *(int (**)(const char *, void *))context;
    void (*describe)(void *context, const char *name, int version, int interface);
    int (*create)(void *context, const char *name, command *run, const char *flags, int first_key,
                  int last_key, int step);
    find("RedisModule_ReplyWithLongLong", &reply_with_integer);
    find("RedisModule_SetModuleAttribs", &describe);
    find("RedisModule_CreateCommand", &create);
    describe(context, "late", 1, 1);
    return create(context, "late.write", late_write, "write", 2, 2, 1);
}
