/* The dashboard's files, which the build puts into the program. */
#include "server/http/http.h"

#define EMBED(name, path)                                                      \
    __asm__(".pushsection .rodata\n"                                           \
            "embedded_" #name ": .incbin \"" path "\"\n"                       \
            "embedded_" #name "_end: .byte 0\n"                                \
            ".popsection");                                                    \
    __attribute__((visibility("hidden"))) extern const char embedded_##name[], \
        embedded_##name##_end[]

#define EMBEDDED(name) \
    ((struct text){embedded_##name, (size_t)(embedded_##name##_end - embedded_##name)})

EMBED(page, WEB_FOLDER "/index.html");
EMBED(style, WEB_FOLDER "/dashboard.css");
EMBED(script, WEB_FOLDER "/dashboard.js");
EMBED(chart, CHART_JS);

bool http_get_asset(const struct http_call *call)
{
    const struct {
        const char *path, *type;
        struct text bytes;
    } assets[] = {
        {"/", "text/html; charset=utf-8", EMBEDDED(page)},
        {"/dashboard.css", "text/css; charset=utf-8", EMBEDDED(style)},
        {"/dashboard.js", "text/javascript; charset=utf-8", EMBEDDED(script)},
        {"/chart.js", "text/javascript; charset=utf-8", EMBEDDED(chart)},
    };
    for (size_t i = 0; i < COUNT_OF(assets); i++) {
        if (!text_equal(call->request->path, text_of(assets[i].path)))
            continue;
        http_response_begin(&call->response, "200 OK");
        buffer_append(call->response.out, TEXT("\r\nContent-Security-Policy: default-src 'self'; "
                                               "img-src data:; frame-ancestors 'none'"));
        http_response_end(&call->response, assets[i].type, assets[i].bytes);
        return true;
    }
    return false;
}
