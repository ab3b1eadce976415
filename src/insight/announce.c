/* Tells the log and the webhook that an alert has begun or ended. */
#include "insight/parts.h"

#include "base/clock.h"
#include "insight/webhook.h"

#include <stdlib.h>
#include <unistd.h>

static char *encode(const struct config *config, const struct alert *alert)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    const struct address *address = &config->listen.items[0];
    json_t *node = address->path ? json_sprintf("%s:%s", host, address->path)
                                 : json_sprintf("%s:%u", host, address->port);
    json_t *body = json_pack(
        "{ss ss ss sf sf so? sI so}", "alert", alert->name, "status",
        alert->is_firing ? "firing" : "resolved", metric_scope_label(alert->scope), alert->owner,
        "value", alert->value, "threshold", alert->threshold, "node", node, "time_ms",
        (json_int_t)clock_unix_ms(), "text", json_sprintf("Seawall on %s: %s", host, alert->text));
    char *json = json_dumps(body, JSON_COMPACT | JSON_REAL_PRECISION(10));
    json_decref(body);
    return json;
}

void insight_announce(void *context, const struct alert *alert)
{
    struct insight *insight = context;
    const struct log *log = &insight->options.log;
    const char *url = insight->config->alerts.webhook;
    log_write(log, alert->is_firing ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "%s", alert->text);
    if (!url)
        return;
    if (!insight->webhook)
        insight->webhook = webhook_start(log);
    char *json = encode(insight->config, alert);
    if (insight->webhook && json)
        webhook_post(insight->webhook, url, json);
    else
        log_write(log, LOG_LEVEL_ERROR, "no memory or no thread for the webhook; an alert is lost");
    free(json);
}
